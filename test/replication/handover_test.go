package replication

import (
	"fmt"
	"strings"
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
		followers := s.set.Others(s.leader())
		// Through a follower, which must still pass on the answer once it knows of the new leader.
		if err := followers[1].Post("/api/v1/replication/handover", map[string]string{"to": followers[0].Name}); err != nil && strings.Contains(err.Error(), "did not answer") {
			t.Errorf("a handover through a follower: %v", err)
		}
		s.check(s.set.Lead(followers[0]))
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
