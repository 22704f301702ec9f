package replica

import (
	"cmp"
	"context"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"

	"github.com/tidemarkmq/tidemark/internal/adminapi"
)

// settleTimeouts is for how many election timeouts the answer to a handover waits for the new leader to serve.
const settleTimeouts = 5

// handOver is a change of leader in progress. The leadership ends first, so that the next leader finds every commit.
type handOver struct {
	to      uint64
	until   time.Time // zero until Raft has been told
	waiters []chan error
}

// HandOver makes another node the leader: the one named, or else the one that is furthest on.
func (n *Node) HandOver(ctx context.Context, to string) error {
	var handed <-chan error
	err := n.call(ctx, func(d *driver) error {
		if err := d.mustLead(); err != nil || to == n.Name {
			return err
		}
		id := d.successor()
		if to != "" {
			s, err := d.slotNamed(to)
			if err != nil {
				return err
			}
			if id = s.ID; !s.Voter || !n.isReachable(s) {
				return adminapi.Conflict("%s cannot lead now: it is not a voter that answers", to)
			}
			if r := n.reports.from(s.Name); r != nil && r.Damaged && !d.log.store.IsDamaged() {
				return adminapi.Conflict("%s cannot lead until its damaged data has been made good", to)
			}
		}
		if id == raft.None {
			return adminapi.Conflict("no other voter answers")
		}
		handed = d.handOver(id)
		return nil
	})
	if err != nil || handed == nil {
		return err
	}
	select {
	case err = <-handed:
	case <-n.ctx.Done():
		return errStopped
	}
	n.await(ctx, settleTimeouts, func() bool { return n.Problem() == "" })
	return err
}

// successor is the best voter among those that answer, or raft.None.
func (d *driver) successor() uint64 {
	return cmp.Or(d.heir(), d.furthest(func(*report, tracker.Progress) bool { return true }))
}

// furthest is the voter that is furthest on among those that answer and are fit, or raft.None.
func (d *driver) furthest(fit func(*report, tracker.Progress) bool) (id uint64) {
	var best uint64
	d.raft.WithProgress(func(other uint64, _ raft.ProgressType, p tracker.Progress) {
		s, _ := d.log.Membership.heldBy(other)
		if r := d.reports.from(s.Name); other != d.id && s.Voter && r != nil && r.ID == s.ID && fit(r, p) && p.Match >= best {
			id, best = other, p.Match
		}
	})
	return id
}

// handOver begins one, unless one is in progress. With raft.None, it only ends the leadership.
func (d *driver) handOver(to uint64) <-chan error {
	if d.pendingHandOver == nil {
		d.pendingHandOver = &handOver{to: to}
	}
	done := make(chan error, 1)
	d.pendingHandOver.waiters = append(d.pendingHandOver.waiters, done)
	return done
}

// continueHandOver is called while there is no leadership.
func (d *driver) continueHandOver() {
	h := d.pendingHandOver
	var err error
	switch leader := d.raft.BasicStatus().Lead; {
	case leader == h.to || h.to == raft.None:
	case leader != d.id && leader != raft.None:
		s, _ := d.log.Membership.heldBy(leader)
		err = adminapi.Conflict("%s was elected instead", s.Name)
	case h.until.IsZero():
		h.until = time.Now().Add(2 * d.ElectionTimeout) // Raft gives up after one
		d.raft.TransferLeader(h.to)
		return
	case time.Now().Before(h.until):
		return
	default:
		err = adminapi.Conflict("the other node did not take over in time; see whether it is far behind")
	}
	for _, done := range h.waiters {
		done <- err
	}
	d.pendingHandOver = nil
}
