package replication

import (
	"fmt"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/internal/decision"
	"github.com/tidemarkmq/tidemark/test/harness"
	"github.com/tidemarkmq/tidemark/test/interop/driver"
)

// A new leader may hear a commit before anything else from a connection, and has not seen what the old one served.
func TestHandOversRecordNoSkip(t *testing.T) {
	t.Parallel()
	s := newScene(t, stable, golang)
	a := s.apps[0]
	for i := range 3 {
		a.join(fmt.Sprint("group-", i), driver.Push)
	}
	s.awaitFlow()
	for range 5 {
		s.check(s.set.Lead(s.set.Others(s.leader())[0]))
		s.awaitFlow()
	}
	a.awaitCommits(a.awaitSends(time.Now()))

	for _, group := range a.groups {
		for _, kind := range decision.Kinds {
			for _, d := range harness.Must(s.leader().Decisions(group, kind))(t) {
				if d.Skipped != nil {
					t.Errorf("%s handled every message, but a %s decision says that it skipped %v: %s", group, kind, *d.Skipped, d.Reason)
				}
			}
		}
	}
}

// awaitCommits waits until every group has committed past all of acked.
func (a *app) awaitCommits(acked []receipt) {
	a.Helper()
	for _, group := range a.groups {
		a.await(func() error {
			positions := a.positions(group)
			for _, r := range acked {
				if positions[r.Queue] <= r.Offset {
					return fmt.Errorf("%s has not committed past offset %d of queue %d", group, r.Offset, r.Queue)
				}
			}
			return nil
		})
	}
}
