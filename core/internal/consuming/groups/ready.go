package groups

import (
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/consuming/position"
)

// Ready is what the group needs done.
type Ready struct {
	// Calls are questions. Each must be answered, if only with an error.
	Calls []Call
	// The Batch must be stored. Then, unless it is empty or routine, call Stored with its Seq.
	position.Batch
	// Leases are more records of the Batch, whose keys are apart from those of the others. LoadLeases takes them.
	Leases []Record
	// Notify lists the connections that should rebalance.
	Notify []ConnID
	// Wake is true if requests that were told to wait should be tried again.
	Wake bool
}

// Call is a *StartCall, a *FilterCall, a *RecoverCall, a *MergeCall or an *AdmitCall, which are for the policy, or a *CountCall.
type Call interface{ isCall() }

func (*StartCall) isCall()   {}
func (*FilterCall) isCall()  {}
func (*RecoverCall) isCall() {}
func (*MergeCall) isCall()   {}
func (*AdmitCall) isCall()   {}
func (*CountCall) isCall()   {}

// outbox gathers the next Ready, beside what the book does.
type outbox struct {
	calls       []Call
	notify      []ConnID
	wake        bool
	teamChanged bool
	toldAt      time.Time

	group, locks, leases bool // they differ from their stored records
	droppedLeases        []Record
	flushedAt            time.Time
}

func (g *Group) dirty() bool {
	return g.out.group || g.out.locks || g.out.leases || g.released != nil || g.book.Dirty()
}

// HasReady reports whether Ready would return anything.
func (g *Group) HasReady() bool {
	o := &g.out
	return g.book.Due() || o.wake || len(o.calls) > 0 || len(o.notify) > 0
}

// Ready hands over what the group needs done, once.
func (g *Group) Ready() Ready {
	o := &g.out
	if g.book.Due() {
		g.syncLeases()
	}
	r := Ready{Calls: o.calls, Batch: g.book.Take(), Notify: o.notify, Wake: o.wake}
	o.calls, o.notify, o.wake = nil, nil, false
	if r.Seq == 0 {
		return r
	}
	if o.group {
		r.Records = append(r.Records, g.groupRecord())
	}
	if o.locks {
		r.Records = append(r.Records, g.locksRecord())
	}
	r.Leases, o.group, o.locks = g.leaseRecords(), false, false
	return r
}

// Flush puts routine commits in the next Ready, without waiting for a Tick.
func (g *Group) Flush() {
	if g.endHolds(); g.dirty() {
		g.book.Flush()
	}
}

// Stored tells the group that the Ready with this Seq, and all before it, are in the log.
func (g *Group) Stored(seq uint64) {
	g.out.wake = g.out.wake || !g.Durable()
	g.book.Stored(seq)
}

// Durable reports whether everything but routine commits is in the log.
func (g *Group) Durable() bool { return g.book.Durable() }

func (g *Group) saveGroup() {
	g.out.group = true
	g.book.Urge()
}
