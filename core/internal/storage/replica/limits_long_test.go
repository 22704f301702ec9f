//go:build long

package replica

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
)

// Limit: Nodes
func TestAtFullSizeNodes(t *testing.T) {
	s := three(t)
	add := func(m *member, i int) error { return m.Add(s.Context(), fmt.Sprint("n", i), s.newMember().address) }
	for i := 4; i <= 7; i++ {
		s.onLeader("a seat is added", func(m *member, _ *store.Store) error { return add(m, i) })
	}
	s.onLeader("an eighth is refused", func(m *member, _ *store.Store) error {
		if err := add(m, 8); fmt.Sprint(err) != "there are 7 nodes, which is the limit; remove one first" {
			return fmt.Errorf("got %w", err)
		}
		return nil
	})
}

// Limit: Data in flight to one follower
func TestAtFullSizeDataInFlight(t *testing.T) {
	s := newSet(t, "a", "b", "c")
	for _, m := range s.members {
		m.timeout = 3 * time.Second // so that the leader keeps its link to a follower that is stuck
	}
	s.begin().makeLeader("a")
	var stuck sync.WaitGroup
	defer stuck.Wait()
	entered, resume := make(chan uint64), make(chan struct{})
	defer close(resume)
	stuck.Go(func() {
		_ = s.members["c"].call(s.Context(), func(d *driver) error { entered <- d.id; <-resume; return nil }) // it fails only if the node stops
	})
	id := <-entered
	s.send(48, 256<<10)
	must(t, s.members["a"].call(s.Context(), func(d *driver) error {
		if count := d.raft.Status().Progress[id].Inflights.Count(); count < 32 || count > 34 {
			t.Errorf("%d commits of 256 KiB are in flight", count)
		}
		return nil
	}))
}
