//go:build long

package routes

import (
	"fmt"
	"testing"
)

// Limit: Pairs of topic and broker
func TestAtFullSizeShares(t *testing.T) {
	r, names := newRig(t), make([]string, 100_000)
	for i := range names {
		names[i] = fmt.Sprint("t", i)
	}
	for range 2 {
		for i := range 40 {
			r.register(offer(fmt.Sprint("b", i), "b:1", 1, names...), nil)
		}
		r.register(offer("b0", "b:1", 1, "more"), ErrFull)
		r.DeleteTopic("t0", "", "b1")
		r.register(offer("b0", "b:1", 1, "more"), nil)
		r.Disconnect(1)
	}
}
