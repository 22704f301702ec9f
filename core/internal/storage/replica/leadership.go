package replica

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
	"github.com/tidemarkmq/tidemark/internal/pause"
)

// Leadership is a time during which this node runs the broker proper. It begins with
// all of the log applied, and the next one begins only when it has wholly stopped.
type Leadership struct {
	Store *store.Store
	Set   string
	Term  uint64
}

type leadership struct {
	Leadership
	node    *Node
	ctx     context.Context
	end     context.CancelCauseFunc // has the broker stop; it can still write
	lost    chan struct{}           // closed when it no longer can
	over    atomic.Bool             // the broker has stopped
	serving atomic.Bool

	waiting []*proposal // the driver's own
}

// proposal is a commit on its way to a majority, or a question whether the node still leads.
type proposal struct {
	store.Proposal
	leadership  *leadership
	at          entryID // of a commit
	readContext []byte  // otherwise
	written     chan struct{}
	agreed      chan struct{}
}

var (
	errLost       = fmt.Errorf("%w any more: no majority stores what it sends, or another has been elected; try again", store.ErrNotLeader)
	errHandedOver = errors.New("leadership is being handed over")
)

// updateLeadership begins and ends leaderships to suit what Raft says.
func (d *driver) updateLeadership() error {
	leads, term := d.leads(), d.raft.BasicStatus().GetTerm()
	if r := d.leadership; r != nil {
		if !leads || term != r.Term || d.stalled() {
			r.lose()
		} else if d.pendingHandOver != nil {
			r.end(errHandedOver)
		}
		if !r.over.Load() {
			return nil
		}
		r.lose()
		d.leadership = nil
	}
	if d.pendingHandOver != nil {
		d.continueHandOver()
	}
	if l := d.log; leads && d.pendingHandOver == nil && !d.stopping && l.applied == l.last && l.idAt(l.applied).Term == term {
		return d.beginLeadership(term)
	}
	return nil
}

func (d *driver) beginLeadership(term uint64) error {
	st := d.log.store
	if d.fenceInTerm == term {
		d.fenceInTerm = 0
		if err := st.MarkMayHaveLost(); err != nil {
			return err
		}
	}
	if st.Recovery().MayHaveLost {
		d.markLearnersSuspect()
	}
	r := &leadership{Leadership: Leadership{st, d.log.Set, term}, node: d.Node, lost: make(chan struct{})}
	r.ctx, r.end = context.WithCancelCause(d.ctx)
	st.Lead(r)
	d.leadership = r
	d.workers.Go(func() {
		if err := r.run(); err != nil {
			r.node.stop(err)
		}
		r.over.Store(true)
		r.node.republish(r.node.ctx)
	})
	return nil
}

func (r *leadership) run() error {
	n := r.node
	defer r.Store.Follow()
	stop, err := n.Lead(r.ctx, r.Leadership)
	if err != nil {
		if r.Store.IsDamaged() {
			pause.For(r.ctx, stallTimeouts*n.ElectionTimeout) // for a sound node to take over
		}
		if r.ctx.Err() != nil || errors.Is(err, store.ErrNotLeader) {
			return nil
		}
		return err
	}
	r.raiseLevel() // so that a new set serves at the newest level from the start
	r.serving.Store(true)
	n.republish(r.ctx)
	n.Logger.Info("this node leads", "node", n.Name, "term", r.Term)
	r.keepRaisingLevel()
	r.serving.Store(false)
	stop()
	_ = r.Store.Barrier() // waits for the last commits, unless the lead is lost
	n.Logger.Info("this node has stopped leading", "node", n.Name, "cause", context.Cause(r.ctx))
	return nil
}

// stallTimeouts is how many election timeouts an entry may wait for a majority.
const stallTimeouts = 3

// stalled reports whether this node leads, and is answered, but cannot have entries
// stored: too many followers are out of space, or still copying.
func (d *driver) stalled() bool {
	return d.leads() && d.uncommittedTicks > stallTimeouts*electionTicks
}

// lose fails the leadership's writes, present and future. Only the driver calls it.
func (r *leadership) lose() {
	if !r.isLost() {
		r.end(errLost)
		close(r.lost)
	}
}

func (r *leadership) isLost() bool {
	select {
	case <-r.lost:
		return true
	default:
		return false
	}
}

// Replicate is the store's way to the driver.
func (r *leadership) Replicate(commit store.Proposal) (agreed func() error) {
	p := &proposal{Proposal: commit, leadership: r, written: make(chan struct{}), agreed: make(chan struct{})}
	select {
	case r.node.proposals <- p:
		_ = r.await(p.written) // the next wait says so too
	case <-r.lost:
	}
	return func() error { return r.await(p.agreed) }
}

func (r *leadership) await(done chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-r.lost:
		return errLost
	}
}

// propose gives p to Raft, unless it must wait. No commit follows a control entry that may yet be overruled,
// since those are cut off first, and a crash would then leave a hole.
func (d *driver) propose(p *proposal) (taken bool) {
	r := p.leadership
	switch {
	case r.isLost():
		return true
	case p.Empty():
		d.readRequests++
		p.readContext = binary.BigEndian.AppendUint64(nil, d.readRequests)
		d.raft.ReadIndex(p.readContext)
	case !d.log.settled():
		return false
	default:
		p.at = entryID{r.Term, d.log.last + 1}
		commit := r.Store.Stamp(p.Proposal, p.at.Term, p.at.Index)
		if commit == nil {
			return false
		}
		if d.raft.Propose(commit) != nil {
			r.lose()
		}
	}
	r.waiting = append(r.waiting, p)
	return true
}

// stored and confirmed answer the proposal that they are about, if it waits. r may be nil.

func (r *leadership) stored(at entryID) { r.answer(func(p *proposal) bool { return p.at == at }) }

func (r *leadership) confirmed(readContext []byte) {
	r.answer(func(p *proposal) bool { return slices.Equal(p.readContext, readContext) })
}

func (r *leadership) answer(is func(*proposal) bool) {
	if r == nil {
		return
	}
	if i := slices.IndexFunc(r.waiting, is); i >= 0 {
		close(r.waiting[i].agreed)
		r.waiting = slices.Delete(r.waiting, i, i+1)
	}
}
