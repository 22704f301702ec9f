package admin_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tidemarkmq/tidemark/core/internal/frontend/admin"
	"github.com/tidemarkmq/tidemark/internal/adminapi"
)

func TestAProcessThatIsStartingIsLiveAndNotReady(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		probes := admin.NewProbes()
		get := func(path string) int {
			w := httptest.NewRecorder()
			probes.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
			return w.Code
		}
		want := func(live, ready int) {
			t.Helper()
			if l, r := get("/livez"), get("/readyz"); l != live || r != ready {
				t.Errorf("/livez gives %d and /readyz %d, not %d and %d", l, r, live, ready)
			}
		}
		early := make(chan int, 1)
		go func() { early <- get("/metrics") }()
		synctest.Wait()
		want(http.StatusOK, http.StatusServiceUnavailable)

		problem := "no leader"
		probes.Open(http.NotFoundHandler(), func() string { return problem })
		if got := <-early; got != http.StatusNotFound {
			t.Errorf("a request that came early got %d", got)
		}
		want(http.StatusOK, http.StatusServiceUnavailable)
		problem = ""
		want(http.StatusOK, http.StatusOK)
	})
}

func TestANodeIsReadyOnceItVotesAndHasCaughtUp(t *testing.T) {
	var status adminapi.Replication
	readiness := admin.Readiness{Status: func() adminapi.Replication { return status }}
	for i, step := range []struct {
		problem, role string
		own, leader   int64
		want          string
	}{
		{"no majority", adminapi.RoleFollower, 0, 0, "no majority"},
		{"", adminapi.RoleVacant, 0, 100, "yet to copy"},
		{"", adminapi.RoleLearner, 100, 100, "yet to copy"},
		{"", adminapi.RoleFollower, 100, 500, "catching up"},
		{"", adminapi.RoleFollower, 400, 900, "catching up"},
		{"", adminapi.RoleFollower, 600, 950, "catching up"}, // past where the leader was at first, which is not enough
		{"", adminapi.RoleFollower, 960, 990, ""},
		{"", adminapi.RoleFollower, 970, 2000, ""}, // a burst
		{"cannot reach the leader", adminapi.RoleFollower, 2000, 2000, "cannot reach"},
		{"", adminapi.RoleFollower, 2000, 3000, "catching up"},
		{"", adminapi.RoleLeader, 3000, 3000, ""},
	} {
		status = adminapi.Replication{Node: "n1", Problem: step.problem, Nodes: []adminapi.ReplicaNode{
			{Name: "n0", Role: adminapi.RoleFollower, Reachable: true, Position: step.leader},
			{Name: "n1", Role: step.role, Reachable: true, Position: step.own, BehindBytes: step.leader - step.own, Problem: "the disk is nearly full"},
		}}
		if got := readiness.Unready(); !strings.Contains(got, step.want) || (got == "") != (step.want == "") {
			t.Errorf("step %d: got %q, want %q", i, got, step.want)
		}
	}
}
