package fanout

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// Limit: Previews kept
func TestPreviewsAreKeptWithinLimits(t *testing.T) {
	sized := func(bytes int) move { return move{Group: strings.Repeat("g", bytes), Parts: []part{{}}} }
	for name, c := range map[string]struct {
		fit  int
		step func(*previews)
	}{
		"age":    {3600, func(*previews) { time.Sleep(time.Second) }},
		"number": {1024 - 1, func(ps *previews) { ps.keep(sized(1)) }},
		"bytes":  {8, func(ps *previews) { ps.keep(sized(8<<20 - 1000)) }},
	} {
		synctest.Test(t, func(t *testing.T) {
			var ps previews
			id := ps.keep(sized(1)).Preview
			for range c.fit {
				c.step(&ps)
			}
			if m, err := ps.get(id); err != nil || m.Group != "g" {
				t.Fatalf("at the limit of %s, got %+v, %v", name, m, err)
			}
			c.step(&ps)
			if _, err := ps.get(id); err == nil {
				t.Errorf("a preview is kept past the limit of %s", name)
			}
		})
	}
	if plan := new(previews).keep(sized(8 << 20)); plan.Preview != "" || len(plan.Notes) != 1 {
		t.Errorf("a plan that cannot be stored has the id %q and the notes %q", plan.Preview, plan.Notes)
	}
}
