//go:build long

package journal

import (
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/internal/decision"
)

// Limit: Decisions kept in the journal
func TestAtFullSizeJournal(t *testing.T) {
	f := open(t, t.TempDir(), Options{})
	decide := func(n int) (first string) {
		defer f.settle()
		return f.decide(decision.Start, "billing", starts("orders", n))[0].ID
	}
	trim := func(after time.Duration, oldest string) {
		t.Helper()
		f.clock = f.clock.Add(after)
		check(t, f.Trim(f.clock))
		_, err := f.Get(oldest)
		check(t, err)
		if older, err := f.List(Query{Before: oldest}); err != nil || len(older.Decisions) > 0 {
			t.Fatalf("%d older decisions are left: %v", len(older.Decisions), err)
		}
	}
	first, second := decide(1), decide(999)
	for range 999 {
		decide(1000)
	}
	trim(time.Hour, first)
	last := decide(1)
	trim(0, second)
	trim(30*24*time.Hour-time.Hour, second)
	trim(time.Second, last)
}
