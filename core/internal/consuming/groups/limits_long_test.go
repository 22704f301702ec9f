//go:build long

package groups

import (
	"fmt"
	"testing"
)

// Limit: The text of one group's filters, and that of its members' distinct subscriptions
func TestAtFullSizeText(t *testing.T) {
	const each = 32<<10 - 64
	long := func(i, size int) string { return fmt.Sprintf("%0*d", size, i) }
	youngAndOld(t, func(_ *testing.T, r *rig) {
		p := r.connect()
		subscribe := func(tag string) error {
			defer r.drain()
			return r.Heartbeat(p, beat("a", "T", tag, retries, "*"))
		}
		for round := range 2 {
			for i := range 63 {
				r.must(subscribe(long(100*round+i, each)))
			}
			// Beside those is the one tag that was wanted before them.
			r.wantLimit(subscribe(long(100*round+63, each-len("last")-64+1)), "2 MiB")
			r.must(subscribe(long(100*round+63, each-len("last")-64)))
			r.age()
			r.must(subscribe("last"))
			r.age()
		}
	})

	// Members share a long tag, so their subscriptions take room and the filters hardly any.
	r := newRig(t)
	sharing := func(i int) Heartbeat { return beat(fmt.Sprint(i), "T", fmt.Sprint(long(0, each-64), "||", i)) }
	var last *Caller
	for i := range 64 {
		last = r.join(sharing(i))
	}
	r.wantLimit(r.Heartbeat(r.connect(), sharing(64)), "2 MiB")
	r.must(r.Heartbeat(last, sharing(64)))
}
