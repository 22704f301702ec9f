package replica

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"golang.org/x/time/rate"

	"github.com/tidemarkmq/tidemark/core/internal/storage/replica/peer"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
	"github.com/tidemarkmq/tidemark/internal/pause"
)

// A snapshot has a connection of its own, which carries a backup of the leader's
// store, and then Raft's message, made to describe the point where that backup ends.

// snapshotTimeout is how long either end may stall. Retention waits for a snapshot.
const snapshotTimeout = 30 * time.Second

// transfer is how far a snapshot has been received, in bytes.
type transfer struct{ done, total atomic.Int64 }

func (d *driver) sendSnapshot(to *link, m *pb.Message) {
	if to == nil || !d.leads() {
		d.raft.ReportSnapshot(m.GetTo(), raft.SnapshotFailure)
		return
	}
	d.publish()
	ctx, st := d.route.Load().ctx, d.log.store
	d.workers.Go(func() { d.deliverSnapshot(ctx, st, to, m) })
}

// deliverSnapshot streams one, and tells Raft how that went.
func (n *Node) deliverSnapshot(ctx context.Context, st *store.Store, to *link, m *pb.Message) {
	result, began := raft.SnapshotFinish, time.Now()
	err := n.streamSnapshot(ctx, st, to.name, m, func() (*peer.Conn, error) {
		conn, _, err := n.dial(ctx, to.name, to.address, hello{Purpose: forSnapshot})
		return conn, err
	})
	if err != nil && ctx.Err() == nil {
		n.Logger.Warn("could not send a snapshot, and will try again", "to", to.name, "error", err)
		pause.For(ctx, min(time.Since(began), time.Minute)+n.ElectionTimeout) // which leaves retention and backups their turn
		result = raft.SnapshotFailure
	}
	_ = n.call(ctx, func(d *driver) error {
		d.raft.ReportSnapshot(m.GetTo(), result)
		return nil
	})
}

// streamSnapshot connects once it is this snapshot's turn.
func (n *Node) streamSnapshot(ctx context.Context, st *store.Store, to string, m *pb.Message, connect func() (*peer.Conn, error)) error {
	select {
	case n.sending <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	conn, err := connect()
	if err != nil {
		<-n.sending
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	conn.IdleTimeout = snapshotTimeout
	n.Logger.Info("sending a snapshot", "to", to)
	err = st.Snapshot(conn, func() (int64, error) {
		var end int64
		if err := n.call(ctx, func(d *driver) (err error) {
			if !d.leads() || d.log.saved.Term != m.GetTerm() || d.log.store != st {
				return errLost
			}
			m.Snapshot, err = d.log.Snapshot()
			end = st.Applied()
			return err
		}); err != nil {
			return 0, err
		}
		return end, nil
	})
	if <-n.sending; err == nil {
		err = writeMessage(conn, m)
	}
	if err != nil {
		return err
	}
	// The other node now indexes all that it got, which takes as long as it takes.
	conn.IdleTimeout = 0
	_ = conn.SetReadDeadline(time.Time{}) // fails only if closed, as the read will
	return readReceipt(conn)
}

func (n *Node) receiveSnapshot(conn *peer.Conn, leader *report) {
	t := new(transfer)
	if !n.receiving.CompareAndSwap(nil, t) {
		return
	}
	defer n.receiving.Store(nil)
	err := errors.Join(n.takeSnapshot(conn, leader, t), n.discardSnapshot())
	if errors.Is(err, store.ErrDiskFull) {
		err = fmt.Errorf("a snapshot needs room beside this node's old data: %w; free some space, or %s", err, replaceCure(n.Name))
	}
	if n.snapshotRefusal.Store(nil); err != nil {
		n.Logger.Warn("could not take a snapshot", "from", leader.Name, "error", err)
		if errors.Is(err, store.ErrDiskFull) {
			n.snapshotRefusal.Store(&err)
		}
	}
	writeReceipt(conn, err)
}

// discardSnapshot leaves one that a stopping driver may be installing to the next start.
func (n *Node) discardSnapshot() error {
	if n.ctx.Err() != nil {
		return nil
	}
	return store.Discard(n.Store)
}

// readSnapshot stores one beside the node's data, and returns Raft's message about it.
func (n *Node) readSnapshot(ctx context.Context, conn *peer.Conn, leader *report, t *transfer) (*pb.Message, error) {
	conn.IdleTimeout = snapshotTimeout
	in := bufio.NewReaderSize(conn, 1<<20) // larger than the backup reader's own buffer, so that it adds none
	logging := rate.Sometimes{Interval: 5 * time.Second}
	err := store.Receive(ctx, n.Store, in, func(done, total int64) {
		t.done.Store(done)
		t.total.Store(total)
		logging.Do(func() {
			n.Logger.Info("copying a snapshot", "from", leader.Name, "done_mib", done>>20, "total_mib", total>>20)
		})
	})
	if err != nil {
		return nil, err
	}
	_, content, err := conn.ReadFrame(in)
	if err != nil {
		return nil, err
	}
	m, err := n.readMessage(content, leader)
	if err != nil || m.GetType() != pb.MsgSnap {
		return nil, errors.Join(errors.New("the snapshot is not meant for this node"), err)
	}
	return m, nil
}

const madeGood = "this node's data has been made good"

func (n *Node) takeSnapshot(conn *peer.Conn, leader *report, t *transfer) error {
	m, err := n.readSnapshot(n.ctx, conn, leader, t)
	if err != nil {
		return err
	}
	var before, after *store.Store
	err = n.call(n.ctx, func(d *driver) error {
		if d.leadership != nil {
			return errors.New("this node has not quite stopped leading")
		}
		before = d.log.store
		_ = d.raft.Step(m) // if it is out of date, Raft says so to the leader
		err := d.advance()
		if after = d.log.store; err != nil {
			n.stop(err)
		}
		return err
	})
	if err != nil || !before.IsDamaged() {
		return err
	}
	if after == before {
		if err := n.mend(before, m.Snapshot); err != nil {
			return err
		}
	}
	n.Logger.Info(madeGood, "from", leader.Name)
	n.republish(n.ctx)
	return nil
}

// after gives s with a snapshot in the place of its log.
func (s saved) after(snapshot *pb.Snapshot) (saved, error) {
	described, err := describedBy(snapshot)
	at := snapshot.GetMetadata()
	s.Base, s.Commit, s.Control = entryID{at.GetTerm(), at.GetIndex()}, at.GetIndex(), nil
	s.Membership, s.From = described.Membership, described.Position
	return s, err
}

// install puts the snapshot that was received in the place of the store and the log.
func (d *driver) install(snapshot *pb.Snapshot) error {
	next, err := d.log.after(snapshot)
	if err != nil {
		return err
	}
	st, err := d.log.store.Install(next.encode())
	if err != nil {
		return fmt.Errorf("install a snapshot: %w", err)
	}
	*d.log = raftLog{saved: next, store: st, logger: d.Logger, last: next.Commit, applied: next.Commit}
	d.Logger.Info("installed a snapshot", "position", next.From)
	return nil
}

// snapshotData is what Raft's message says of a snapshot.
type snapshotData struct {
	Membership membership `json:"roster"`
	Position   int64      `json:"position"`
}

func describedBy(snapshot *pb.Snapshot) (described snapshotData, err error) {
	err = json.Unmarshal(snapshot.GetData(), &described)
	return described, err
}
