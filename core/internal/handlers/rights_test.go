package handlers

import (
	"testing"

	"github.com/tidemarkmq/tidemark/core/internal/access"
	"github.com/tidemarkmq/tidemark/core/internal/transport"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

func TestEveryCodeHasARuleThatAUserWithoutRightsFails(t *testing.T) {
	harmless := map[remoting.Code]bool{remoting.GetRoute: true, remoting.GetClusterInfo: true, remoting.CheckClientConfig: true}
	req := &transport.Request{Command: remoting.Command{
		Fields: []remoting.Pair{{Name: []byte("consumerGroup"), Value: []byte("g")}},
		Body:   []byte(`{"clientId":"c","consumerGroup":"g","consumerDataSet":[{"groupName":"g"}]}`),
	}}
	for code := range table {
		if req.Code = code; rules[code] == nil {
			t.Errorf("code %d has no entry in rules", code)
		} else if err := rules[code](new(Handlers), access.Caller{User: &access.User{Name: "nobody"}}, req); (err == nil) != harmless[code] {
			t.Errorf("code %d: %v", code, err)
		}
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
