package replica

import (
	"context"
	"maps"
	"slices"

	"go.etcd.io/raft/v3"

	"github.com/tidemarkmq/tidemark/internal/adminapi"
)

// report is what a node says of itself, several times a second. It is replaced, never changed.
type report struct {
	Name       string     `json:"name"`
	ID         uint64     `json:"id"`
	Run        uint64     `json:"run"`
	Set        string     `json:"set"`
	Peers      []string   `json:"peers"` // the names in its file
	Membership membership `json:"roster"`
	Version    string     `json:"version"`
	Broker     string     `json:"broker"`
	GRPC       string     `json:"grpc,omitempty"`

	Level       int `json:"level"`        // of its data's format
	NewestLevel int `json:"newest_level"` // that it reads

	Term       uint64                     `json:"term"`
	Leader     uint64                     `json:"leader"`
	Serving    bool                       `json:"serving"`
	Stalled    bool                       `json:"stalled"`
	SuspectLog bool                       `json:"doubt"`
	Damaged    bool                       `json:"damaged,omitempty"`
	Last       entryID                    `json:"last"`
	Position   int64                      `json:"position"`
	Snapshot   *adminapi.SnapshotProgress `json:"snapshot"`
	Problem    string                     `json:"problem"`
	Room       *int64                     `json:"room,omitempty"` // store.Spare
	Keys       []string                   `json:"keys,omitempty"` // Options.Keys

	addresses map[string]string
	unopened  bool // its data does not open, so it takes no part
}

// route is the way to one leader. Its context ends when the node no longer takes that one for the leader.
type route struct {
	id            uint64
	name, address string
	ctx           context.Context
	end           context.CancelFunc
}

// publish replaces the node's report, and its route if the leader has changed.
func (d *driver) publish() {
	l := d.log
	r := &report{
		Name: d.Name, ID: d.id, Run: d.run, Set: l.Set, Peers: slices.Sorted(maps.Keys(d.Peers)), Membership: l.Membership, Version: d.Version, Broker: d.Broker, GRPC: d.GRPC,
		Term: l.saved.Term, Serving: d.leadership != nil && d.leadership.serving.Load() && d.leadership.ctx.Err() == nil, Stalled: d.stalled(), SuspectLog: d.suspectLog != nil,
		Last: l.idAt(l.last), Position: l.store.Applied(), addresses: d.addresses(), Level: l.store.Level(), NewestLevel: l.store.NewestLevel(),
		Room: new(l.store.Spare()), Damaged: l.store.IsDamaged(),
	}
	if d.Keys != nil {
		r.Keys = d.Keys()
	}
	if d.raft != nil {
		r.Leader = d.raft.BasicStatus().Lead
	}
	if t := d.receiving.Load(); t != nil {
		r.Snapshot = &adminapi.SnapshotProgress{Done: t.done.Load(), Total: t.total.Load()}
	}
	if err := l.store.Room(0); err != nil {
		r.Problem = err.Error()
	} else if refusal := d.snapshotRefusal.Load(); refusal != nil {
		r.Problem = (*refusal).Error()
	} else if r.Damaged {
		r.Problem = "its data is damaged" // the cause may name a topic, so it is only in the log
	} else if r.SuspectLog {
		r.Problem = "it may have lost the end of its log, and votes only once it has caught up or has heard from every voter"
	}
	d.report.Store(r)

	name := d.nameOf(r.Leader)
	if old := d.route.Load(); old == nil || old.id != r.Leader || old.name != name {
		next := &route{id: r.Leader, name: name, address: r.addresses[name]}
		next.ctx, next.end = context.WithCancel(d.ctx)
		if d.route.Store(next); old != nil {
			old.end()
		}
		if name != "" && name != d.Name {
			d.Logger.Info("following", "leader", name, "term", r.Term)
		}
	}
}

// republish has the driver publish now, unless ctx ends or the node stops first.
func (n *Node) republish(ctx context.Context) {
	_ = n.call(ctx, func(d *driver) error { d.publish(); return nil })
}

// nameOf is empty for an unknown node. One that has just joined knows the others only from what they say.
func (d *driver) nameOf(id uint64) string {
	if s, ok := d.log.Membership.heldBy(id); ok || id == raft.None {
		return s.Name
	}
	for _, r := range d.reports.all() {
		if r.ID == id {
			return r.Name
		}
	}
	return ""
}
