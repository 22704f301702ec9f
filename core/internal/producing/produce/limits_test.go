package produce_test

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/tidemarkmq/tidemark/core/internal/producing/produce"
	mt "github.com/tidemarkmq/tidemark/core/internal/testing/messagingtest"
)

// Limit: Properties, with those that the broker adds
// Limit: A failed message that a client itself sends to its retry topic
// Limit: A timer
func TestEachLimitHoldsExactly(t *testing.T) {
	r := mt.Start(t, mt.Options{})
	for limit, send := range map[int]func(n int) *produce.Request{
		32_767: func(n int) *produce.Request {
			const rest = len("UNIQ_KEY.id.own..CLUSTER.DefaultCluster.MSG_REGION.DefaultRegion.")
			return mt.Request("t", "x", "UNIQ_KEY", "id", "own", strings.Repeat("v", n-rest))
		},
		15 << 20: func(n int) *produce.Request {
			return mt.Request("%RETRY%g", strings.Repeat("x", n), "RETRY_TOPIC", "t")
		},
		365 * 24 * 3600: func(n int) *produce.Request { return mt.Request("t", "x", "TIMER_DELAY_SEC", strconv.Itoa(n)) },
	} {
		r.Send(send(limit))
		if _, err := r.Producer.Prepare(send(limit + 1)); !errors.Is(err, produce.ErrIllegal) {
			t.Errorf("past %d: %v", limit, err)
		}
	}
}
