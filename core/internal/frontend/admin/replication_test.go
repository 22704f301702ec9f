package admin_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/tidemarkmq/tidemark/core/internal/catalog/access"
	"github.com/tidemarkmq/tidemark/core/internal/frontend/admin"
	"github.com/tidemarkmq/tidemark/internal/adminapi"
)

// replicas is an admin port that has nothing but a replica set, as on a follower. It notes its orders and its log.
type replicas struct {
	server *httptest.Server
	mu     sync.Mutex
	notes  strings.Builder
}

func startReplicas(t *testing.T) *replicas {
	r := &replicas{}
	api := &admin.API{Replicas: r, Logger: slog.New(slog.NewTextHandler(r, nil))}
	r.server = httptest.NewServer(access.RequireToken(func() *access.Settings { return &access.Settings{} }, api.Handler()))
	t.Cleanup(r.server.Close)
	return r
}

func (r *replicas) Admin() string { return r.server.Listener.Addr().String() }

func (r *replicas) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.notes.Write(p)
}

func (r *replicas) takeNotes() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.notes.Reset()
	return r.notes.String()
}

func (r *replicas) Status() adminapi.Replication {
	return adminapi.Replication{Node: "n1", ID: "set", Leader: "n1", Term: 2, Problem: "p", Nodes: []adminapi.ReplicaNode{
		{Name: "n1", Role: adminapi.RoleLeader},
		{Name: "n2", Role: adminapi.RoleLearner, Snapshot: &adminapi.SnapshotProgress{}, Problem: "p"},
	}}
}

func (r *replicas) order(verb, name, address string) error {
	if name == "n9" {
		return adminapi.NotFound("there is no node n9")
	}
	_, err := fmt.Fprintf(r, "%s(%s,%s)\n", verb, name, address)
	return err
}

func (r *replicas) Add(_ context.Context, name, at string) error { return r.order("add", name, at) }
func (r *replicas) Remove(_ context.Context, name string) error  { return r.order("remove", name, "") }
func (r *replicas) HandOver(_ context.Context, to string) error  { return r.order("handover", to, "") }
func (r *replicas) Replace(_ context.Context, name, at string) error {
	return r.order("replace", name, at)
}

func TestChangesOfTheReplicaSet(t *testing.T) {
	r := startReplicas(t)
	for _, c := range []struct {
		path, body  string
		status      int
		says, order string
	}{
		{"nodes/N4/add", `{"address":" Host:04 "}`, 200, `"leader":"n1"`, "add(n4,host:4)"},
		{"nodes/n4/add", "", 400, "give the address", ""},
		{"nodes/n4/add", `{"address":"0.0.0.0:4"}`, 400, "cannot be dialled", ""},
		{"nodes/n.4/add", `{"address":"host:4"}`, 400, "not a node's name", ""},
		{"nodes/n2/remove", "", 200, `"leader":"n1"`, "remove(n2,)"},
		{"nodes/n2/remove", `{"execute":false}`, 400, "execute", ""},
		{"nodes/n9/remove", "", 404, "no node n9", ""},
		{"nodes/N1/remove", "", 409, "broker cluster handover", ""},
		{"nodes/n1/replace", "", 409, "broker cluster handover", ""},
		{"nodes/n2/replace", "", 200, `"leader":"n1"`, "replace(n2,)"},
		{"handover", "", 200, `"leader":"n1"`, "handover(,)"},
		{"handover", `{"to":"N2"}`, 200, `"leader":"n1"`, "handover(n2,)"},
	} {
		status, _, answer := call(t, r, "POST /api/v1/replication/"+c.path, c.body, adminapi.ActorHeader, "oncall")
		notes := r.takeNotes()
		order, _, _ := strings.Cut(notes, "time=")
		if status != c.status || !strings.Contains(answer, c.says) || strings.TrimSpace(order) != c.order {
			t.Errorf("%s %s gave %d, %s after %q", c.path, c.body, status, answer, order)
		}
		if status != 400 && !strings.Contains(notes, "oncall") {
			t.Errorf("%s logged %q", c.path, notes)
		}
	}
}
