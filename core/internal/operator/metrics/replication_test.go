package metrics_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidemarkmq/tidemark/core/internal/base/histogram"
	"github.com/tidemarkmq/tidemark/core/internal/operator/metrics"
	mt "github.com/tidemarkmq/tidemark/core/internal/testing/messagingtest"
	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/config"
)

func scrapeFollower(t *testing.T) string {
	handler, err := metrics.Follower(config.Default(), histogram.OfTimes(), func() adminapi.Replication {
		return adminapi.Replication{Node: "n2", Leader: "n1", Term: 7, Nodes: []adminapi.ReplicaNode{
			{Name: "n1", Role: adminapi.RoleLeader, Reachable: true},
			{Name: "n2", Role: adminapi.RoleFollower, Reachable: true, BehindBytes: 5, Damaged: true},
			{Name: "n3", Role: adminapi.RoleLearner, Reachable: true, BehindBytes: 90, Snapshot: &adminapi.SnapshotProgress{Done: 10, Total: 100}},
			{Name: "n4", Role: adminapi.RoleVacant},
		}}
	})
	mt.Must(t, err)
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	return w.Body.String()
}

func TestAFollowerShowsOnlyReplicationAndItsProcess(t *testing.T) {
	scrape := scrapeFollower(t)
	for name, want := range map[string]float64{
		"is_leader": 0, "has_leader": 1, "term": 7, "peer_reachable": 3, "peer_voter": 2, "peer_damaged": 1,
		"peer_behind_bytes": 95, "snapshot_done_bytes": 10, "snapshot_size_bytes": 100,
	} {
		if got, _ := sum(scrape, "tidemark_replication_"+name, "node=n2"); got != want {
			t.Errorf("%s is %v, want %v", name, got, want)
		}
	}
	if strings.Contains(scrape, "rocketmq_") || !strings.Contains(scrape, "go_goroutines") {
		t.Errorf("the scrape is\n%s", scrape)
	}
}
