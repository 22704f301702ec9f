package groups

import (
	"strings"
	"testing"
)

func TestAnExpirySaysWhatHadBeenPulled(t *testing.T) {
	r := newRig(t)
	p := r.reader(beat("a", "T", "*"))
	from, _ := r.Position("T", 0)
	r.topics["T"][0].hi = from + 50
	r.pull(p, from, 10)
	for _, tc := range []struct {
		lo     int64
		pulled bool
	}{{from + 20, true}, {from + 30, false}} {
		r.topics["T"][0].lo = tc.lo
		r.Expire()
		r.drain()
		if d := r.decisions[len(r.decisions)-1]; d.Skipped == nil || d.Skipped.To != tc.lo || strings.Contains(d.Warning, "already pulled") != tc.pulled {
			t.Errorf("once the queue begins at %d, the record is %+v", tc.lo, d)
		}
	}
}
