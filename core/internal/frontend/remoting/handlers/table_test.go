package handlers

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidemarkmq/tidemark/internal/remoting"
)

// ServedCodes is for the tests of package handlers_test.
var ServedCodes = slices.Sorted(maps.Keys(table))

func TestEachRequestHasANameForTheMetrics(t *testing.T) {
	named := map[string]remoting.Code{remoting.Unnamed: -1}
	for code := range table {
		if other, taken := named[code.RequestName()]; taken {
			t.Errorf("request %d is called %s, as %d is", code, code.RequestName(), other)
		}
		named[code.RequestName()] = code
	}
}

func FuzzChangeAttributes(f *testing.F) {
	f.Add("+a=1,,-b,+=")
	f.Fuzz(func(t *testing.T, changes string) {
		attributes := map[string]string{}
		changeAttributes(attributes, changes)
		if _, ok := attributes[""]; ok {
			t.Fatal("an attribute has no name")
		}
	})
}

func FuzzReadIdentity(f *testing.F) {
	f.Add([]byte(`{"mqTable":{{"queueId":0}:{}},"properties":{"PROP_CONSUMER_START_TIMESTAMP":"1"},"subscriptionSet":[{"topic":"t"}]}`))
	f.Fuzz(func(t *testing.T, info []byte) {
		if id := readIdentity(info); id != readIdentity(info) || len(id.instance)+len(id.subscriptions) > 64 {
			t.Fatalf("got %q", id)
		}
	})
}

func FuzzTokenIn(f *testing.F) {
	f.Add("0 1700000000000 60000 417 0 broker-a 0 0")
	f.Fuzz(func(t *testing.T, handle string) {
		if token := tokenIn(handle); token != 0 && !strings.Contains(handle, strings.TrimPrefix(strconv.FormatInt(int64(token), 10), "-")) {
			t.Fatalf("%d is not in %q", token, handle)
		}
	})
}
