package replica

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"go.etcd.io/raft/v3"

	"github.com/tidemarkmq/tidemark/internal/adminapi"
)

// report is what a node says of itself, several times a second. It is replaced, never changed.
type report struct {
	Name    string   `json:"name"`
	ID      uint64   `json:"id"`
	Run     uint64   `json:"run"`
	Set     string   `json:"set"`
	Peers   []string `json:"peers"` // the names in its file
	Roster  roster   `json:"roster"`
	Version string   `json:"version"`
	Broker  string   `json:"broker"`

	Term     uint64                     `json:"term"`
	Leader   uint64                     `json:"leader"`
	Serving  bool                       `json:"serving"`
	Stalled  bool                       `json:"stalled"`
	Doubt    bool                       `json:"doubt"`
	Last     point                      `json:"last"`
	Position int64                      `json:"position"`
	Snapshot *adminapi.SnapshotProgress `json:"snapshot"`
	Problem  string                     `json:"problem"`

	addresses map[string]string
}

// route is the way to one leader. Its context ends when the node no longer takes that one for the leader.
type route struct {
	id            uint64
	name, address string
	ctx           context.Context
	end           context.CancelFunc
}

func (n *Node) publish() {
	l := n.log
	r := &report{
		Name: n.Name, ID: n.id, Run: n.run, Set: l.Set, Peers: slices.Sorted(maps.Keys(n.Peers)), Roster: l.Roster, Version: n.Version, Broker: n.Broker,
		Term: l.saved.Term, Serving: n.reign != nil && n.reign.serving.Load() && n.reign.ctx.Err() == nil, Stalled: n.stalled(), Doubt: n.doubt != nil,
		Last: l.pointAt(l.last), Position: l.store.Applied(), addresses: n.addresses(),
	}
	if n.raft != nil {
		r.Leader = n.raft.BasicStatus().Lead
	}
	if t := n.receiving.Load(); t != nil {
		r.Snapshot = &adminapi.SnapshotProgress{Done: t.done.Load(), Total: t.total.Load()}
	}
	if err := cmp.Or(n.damage, l.store.Room(0)); err != nil {
		r.Problem = err.Error()
	} else if refusal := n.refused.Load(); refusal != nil {
		r.Problem = (*refusal).Error()
	} else if r.Doubt {
		r.Problem = "it may have lost the end of its log, and votes only once it has caught up or has heard from every voter"
	}
	n.report.Store(r)

	name := n.nameOf(r.Leader)
	if old := n.route.Load(); old == nil || old.id != r.Leader || old.name != name {
		next := &route{id: r.Leader, name: name, address: r.addresses[name]}
		next.ctx, next.end = context.WithCancel(n.ctx)
		if n.route.Store(next); old != nil {
			old.end()
		}
		if name != "" && name != n.Name {
			n.Logger.Info("following", "leader", name, "term", r.Term)
		}
	}
}

// nameOf is empty for an unknown node. One that has just joined knows the others only from what they say.
func (n *Node) nameOf(id uint64) string {
	if s, ok := n.log.Roster.heldBy(id); ok || id == raft.None {
		return s.Name
	}
	for _, r := range n.heard.all() {
		if r.ID == id {
			return r.Name
		}
	}
	return ""
}

// hearsay is each other node's latest report, while its link is up, or else why that is down.
type hearsay struct {
	mu      sync.Mutex
	reports map[string]*report
	faults  map[string]error
}

func (h *hearsay) note(name string, r *report, fault error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.reports == nil {
		h.reports, h.faults = map[string]*report{}, map[string]error{}
	}
	delete(h.reports, name)
	if h.faults[name] = fault; r != nil {
		h.reports[name] = r
	}
}

func (h *hearsay) from(name string) *report {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.reports[name]
}

func (h *hearsay) fault(name string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.faults[name]
}

func (h *hearsay) all() []*report {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.SortedFunc(maps.Values(h.reports), func(a, b *report) int { return strings.Compare(a.Name, b.Name) })
}

// reportOf is this node's own, or what it has heard; nil if nothing.
func (n *Node) reportOf(name string) *report {
	if name == n.Name {
		return n.report.Load()
	}
	return n.heard.from(name)
}

// answers reports whether the very node that has a seat is heard from.
func (n *Node) answers(s seat) bool {
	r := n.reportOf(s.Name)
	return r != nil && r.ID == s.ID
}

func describe(r roster) string {
	var parts []string
	for _, s := range r.Seats {
		parts = append(parts, fmt.Sprintf("%s (%s)", s.Name, strings.Replace(roleOf(s, raft.None), adminapi.RoleFollower, "voter", 1)))
	}
	slices.Sort(parts)
	return strings.Join(parts, ", ")
}
