//go:build long

package delays_test

import (
	"strings"
	"testing"

	mt "github.com/tidemarkmq/tidemark/core/internal/testing/messagingtest"
)

// Limit: Counting the delayed retries of a group that another inherits from
func TestAtFullSizeCount(t *testing.T) {
	for limit, size := range map[int]int{10_000: 1, 16: 4<<20 - 1000} {
		r, send := start(t), mt.Request("t", strings.Repeat("x", size), "DELAY", "3")
		for range limit - 1 {
			draft, err := r.Producer.Prepare(send)
			mt.Must(t, err)
			mt.Must(t, draft.Store(nil))
		}
		for _, want := range []bool{true, false} {
			r.Send(send)
			if n, whole := r.Delays.Count("t"); n != limit || whole != want {
				t.Errorf("got %d, %t; want %d, %t", n, whole, limit, want)
			}
		}
	}
}
