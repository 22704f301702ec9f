//go:build browser

package console

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/tidemarkmq/tidemark/internal/adminapi"
)

func TestOnlyAReplicatedBrokerShowsItsNodesEvenWithoutALeader(t *testing.T) {
	s := billing(t)
	single := newTab(t, s.Admin, 1280)
	single.open("/")
	single.sees("h1", "broker-a")
	single.await("the question about nodes", func() bool {
		return call[bool](single, `() => performance.getEntriesByType("resource").some((r) => r.name.includes("v1/replication"))`)
	})
	single.counts(".bar a[href='#/replication'][hidden]", 1)

	files := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.Admin})
	node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == adminapi.Prefix+"/replication":
			_ = json.NewEncoder(w).Encode(adminapi.Replication{Node: "n1", ID: "5e7", Term: 4, Problem: "no majority answers", Nodes: []adminapi.ReplicaNode{
				{Name: "n1", Address: "10.0.0.1:10912", Role: adminapi.RoleFollower, Reachable: true, Position: 5 << 30, Version: "1.0", Advertise: "10.0.0.1:10911"},
				{Name: "n2", Address: "10.0.0.2:10912", Role: adminapi.RoleFollower, Problem: "<b>refused</b>"},
				{Name: "n3", Address: "10.0.0.3:10912", Role: adminapi.RoleLearner, Reachable: true, Snapshot: &adminapi.SnapshotProgress{Done: 1 << 30, Total: 5 << 30}},
				{Name: "n4", Address: "10.0.0.4:10912", Role: adminapi.RoleVacant},
			}})
		case strings.HasPrefix(r.URL.Path, adminapi.Prefix) && r.URL.Path != adminapi.Prefix+"/whoami":
			http.Error(w, `{"error":"there is no leader"}`, http.StatusServiceUnavailable)
		default:
			files.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(node.Close)
	for _, width := range []int64{1280, 390} {
		p := newTab(t, node.Listener.Addr().String(), width)
		p.expected = []string{"status of 503"}
		p.open("/")
		p.sees("main", "there is no leader")
		p.click(".bar a", "Nodes")
		p.sees("main", "Clients cannot be served: no majority answers", "1 of 2", "unreachable <b>refused</b>", "Copied 1.0 GiB of 5.0 GiB", "Not started yet")
		p.fits()
	}
}
