package replica

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"github.com/tidemarkmq/tidemark/core/internal/storage/replica/peer"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
	"github.com/tidemarkmq/tidemark/internal/pause"
)

// A node that has met damage leaves the lead to one that has not, and asks the leader for a snapshot. It follows and
// votes all the while. Once the snapshot is whole, it adds its own later entries, and only then gives up its old data.
// To Raft that is no more than a compaction: the term, the vote and the end of the log stay as they are.

const (
	stepAsideTimeouts = 10  // between the tries of a damaged leader to hand over, as each interrupts the clients
	maxRestTimeouts   = 256 // between the requests for a snapshot, unless one takes longer than that
)

// heir is the voter that is furthest on among those that report no problem, and could take over without a read of this node's disk; or raft.None.
func (d *driver) heir() uint64 {
	return d.furthest(func(r *report, p tracker.Progress) bool {
		return r.Problem == "" && p.Match+uint64(len(d.log.recent)) >= d.log.last
	})
}

// stepAside has a damaged leader hand over. No damaged node is an heir, so the lead does not go round.
func (d *driver) stepAside() {
	if !d.leads() || !d.log.store.IsDamaged() {
		d.steppedAside = time.Time{}
		return
	}
	if heir := d.heir(); heir != raft.None && time.Since(d.steppedAside) > stepAsideTimeouts*d.ElectionTimeout {
		d.Logger.Warn("handing over, as this node's data is damaged", "to", d.nameOf(heir))
		d.steppedAside = time.Now()
		d.handOver(heir)
	}
}

// givesSnapshots reports whether r, which may be nil, is of a leader that knows connections forHealing.
func (r *report) givesSnapshots() bool {
	return r != nil && r.Leader == r.ID && r.newestLevel() >= store.Level3
}

// keepHealing asks even a leader that has met damage itself. That may have been in an index,
// or have expired since, and a snapshot that arrives whole is sound.
func (n *Node) keepHealing() {
	rest := n.newRest()
	for pause.For(n.ctx, n.reportInterval()) {
		leader := n.route.Load()
		if !n.report.Load().Damaged || !n.reports.from(leader.name).givesSnapshots() {
			continue
		}
		began := time.Now()
		if err := n.askForSnapshot(leader.ctx, leader.name, leader.address, func(conn *peer.Conn, from *report) error {
			n.receiveSnapshot(conn, from)
			return nil
		}); err != nil {
			n.Logger.Warn("could not ask for a snapshot", "from", leader.name, "error", err)
		}
		pause.For(leader.ctx, rest(began)) // the next leader may do better
	}
}

// newRest gives ever longer pauses, each no shorter than the try before it. The leader's retention waits for each try.
func (n *Node) newRest() func(began time.Time) time.Duration {
	timeouts := time.Duration(0)
	return func(began time.Time) time.Duration {
		timeouts = min(max(2*timeouts, 1), maxRestTimeouts)
		return max(timeouts*n.ElectionTimeout, time.Since(began))
	}
}

func (n *Node) askForSnapshot(ctx context.Context, name, address string, take func(*peer.Conn, *report) error) error {
	conn, leader, err := n.dial(ctx, name, address, hello{Purpose: forHealing})
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	return take(conn, leader)
}

// giveSnapshot is the other end of askForSnapshot. It first waits until all of this leader's log is agreed. The
// snapshot then has every entry that the other node has acknowledged up to this term, and that can ever count.
func (n *Node) giveSnapshot(conn *peer.Conn, to *report) {
	m := &pb.Message{Type: pb.MsgSnap.Enum(), From: new(n.id), To: new(to.ID)}
	var leading *route
	var st *store.Store
	var last uint64
	err := n.call(n.ctx, func(d *driver) error {
		if d.leads() && to.Term > d.log.saved.Term { // a node that is not running Raft has no other way to make its term known
			_ = d.raft.Step(&pb.Message{Type: pb.MsgAppResp.Enum(), From: m.To, To: m.From, Term: new(to.Term)})
		}
		d.publish()
		leading, st, last, m.Term = d.route.Load(), d.log.store, d.log.last, new(d.log.saved.Term)
		return d.mustLead()
	})
	if err == nil {
		n.await(leading.ctx, stallTimeouts, func() bool {
			err = n.call(leading.ctx, func(d *driver) error {
				if d.log.applied < last {
					return errors.New("no majority stores this leader's entries")
				}
				return nil
			})
			return err == nil
		})
	}
	if err == nil {
		err = n.streamSnapshot(leading.ctx, st, to.Name, m, func() (*peer.Conn, error) { return conn, nil })
	}
	if err != nil {
		n.Logger.Warn("could not send a snapshot to a damaged node", "to", to.Name, "error", err)
	}
}

// mend puts a snapshot that Raft has no use for in the place of st, which has applied all of it.
func (n *Node) mend(st *store.Store, snapshot *pb.Snapshot) error {
	described, err := describedBy(snapshot)
	if err != nil {
		return err
	}
	mending, err := st.Mend()
	if err != nil {
		return err
	}
	defer mending.Close()
	if err := mending.CatchUp(n.ctx); err != nil {
		return err
	}
	return n.call(n.ctx, func(d *driver) error {
		l, index := d.log, snapshot.GetMetadata().GetIndex()
		if d.leadership != nil || d.leads() || index < l.Base.Index || index > l.applied {
			return errors.New("the snapshot is out of date")
		}
		if err := mending.Finish(n.ctx); err != nil {
			return err
		}
		// What comes before has blanks for the messages that are gone, so it is no longer fit for followers.
		l.Base, l.From, l.Control = l.idAt(index), described.Position, l.Control[l.controlUpTo(index):]
		fresh, err := st.Install(l.encode())
		if err != nil {
			err = fmt.Errorf("install a snapshot: %w", err)
			n.stop(err)
			return err
		}
		l.store = fresh
		return nil
	})
}
