package replica

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/tidemarkmq/tidemark/core/internal/store"
)

// Reign is a time during which this node runs the broker proper. It begins with
// all of the log applied, and the next one begins only when it has wholly stopped.
type Reign struct {
	Store *store.Store
	Set   string
	Term  uint64
}

type reign struct {
	Reign
	node    *Node
	ctx     context.Context
	end     context.CancelCauseFunc // has the broker stop; it can still write
	lost    chan struct{}           // closed when it no longer can
	over    atomic.Bool             // the broker has stopped
	serving atomic.Bool

	waiting *proposal // the driver's own
}

// proposal is a commit on its way to a majority, or a question whether the node still leads.
type proposal struct {
	store.Proposal
	reign    *reign
	at       point  // of a commit
	question []byte // otherwise
	done     chan struct{}
}

var (
	errLost       = fmt.Errorf("%w any more: no majority stores what it sends, or another has been elected; try again", store.ErrNotLeader)
	errHandedOver = errors.New("leadership is being handed over")
)

// steer begins and ends reigns to suit what Raft says.
func (n *Node) steer() error {
	leads, term := n.leads(), n.raft.BasicStatus().GetTerm()
	if r := n.reign; r != nil {
		if !leads || term != r.Term || n.stalled() {
			r.lose()
		} else if n.handing != nil {
			r.end(errHandedOver)
		}
		if !r.over.Load() {
			return nil
		}
		r.lose()
		n.reign = nil
	}
	if n.handing != nil {
		n.continueHandOver()
	}
	if l := n.log; leads && n.handing == nil && !n.retiring && l.applied == l.last && l.pointAt(l.applied).Term == term {
		return n.beginReign(term)
	}
	return nil
}

func (n *Node) beginReign(term uint64) error {
	st := n.log.store
	if n.fenceIn == term {
		n.fenceIn = 0
		if err := st.Suspect(); err != nil {
			return err
		}
	}
	if st.Recovery().MayHaveLost {
		n.distrustLearners()
	}
	r := &reign{Reign: Reign{st, n.log.Set, term}, node: n, lost: make(chan struct{})}
	r.ctx, r.end = context.WithCancelCause(n.ctx)
	st.Lead(r)
	n.reign = r
	n.workers.Go(func() {
		if err := r.run(); err != nil {
			n.stop(err)
		}
		r.over.Store(true)
		_ = n.call(n.ctx, func() error { n.publish(); return nil })
	})
	return nil
}

func (r *reign) run() error {
	n := r.node
	defer r.Store.Follow()
	stop, err := n.Lead(r.ctx, r.Reign)
	if err != nil {
		if r.ctx.Err() != nil || errors.Is(err, store.ErrNotLeader) {
			return nil
		}
		return err
	}
	r.serving.Store(true)
	_ = n.call(r.ctx, func() error { n.publish(); return nil })
	n.Logger.Info("this node leads", "node", n.Name, "term", r.Term)
	<-r.ctx.Done()
	r.serving.Store(false)
	stop()
	_, _ = r.Store.Write(store.Entry{}) // waits for the last commits, unless the lead is lost
	n.Logger.Info("this node has stopped leading", "node", n.Name, "cause", context.Cause(r.ctx))
	return nil
}

// stallTimeouts is how many election timeouts an entry may wait for a majority.
const stallTimeouts = 3

// stalled reports whether this node leads, and is answered, but cannot have entries
// stored: too many followers are out of space, or still copying.
func (n *Node) stalled() bool {
	return n.leads() && n.unagreed > stallTimeouts*electionTicks
}

// lose fails the reign's writes, present and future. Only the driver calls it.
func (r *reign) lose() {
	select {
	case <-r.lost:
	default:
		r.end(errLost)
		close(r.lost)
	}
}

// Replicate is the store's way to the driver.
func (r *reign) Replicate(commit store.Proposal) error {
	p := &proposal{Proposal: commit, reign: r, done: make(chan struct{})}
	select {
	case r.node.proposals <- p:
	case <-r.lost:
		return errLost
	}
	select {
	case <-p.done:
		return nil
	case <-r.lost:
		return errLost
	}
}

func (n *Node) propose(p *proposal) {
	r := p.reign
	select {
	case <-r.lost:
		return
	default:
	}
	if r.waiting = p; p.Empty() {
		n.questions++
		p.question = binary.BigEndian.AppendUint64(nil, n.questions)
		n.raft.ReadIndex(p.question)
		return
	}
	p.at = point{r.Term, n.log.last + 1}
	if n.raft.Propose(r.Store.Stamp(p.Proposal, p.at.Term, p.at.Index)) != nil {
		r.lose()
	}
}

// stored and confirmed answer the waiting proposal, if it is the one. r may be nil.

func (r *reign) stored(at point) {
	if r != nil && r.waiting != nil && r.waiting.at == at {
		close(r.waiting.done)
		r.waiting = nil
	}
}

func (r *reign) confirmed(question []byte) {
	if r != nil && r.waiting != nil && slices.Equal(r.waiting.question, question) {
		close(r.waiting.done)
		r.waiting = nil
	}
}
