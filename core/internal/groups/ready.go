package groups

import (
	"encoding/json"
	"time"

	"github.com/tidemarkmq/tidemark/internal/decision"
)

// Ready is what the group needs done.
type Ready struct {
	// Calls are questions for the policy. Each must be answered, if only with an error.
	Calls []Call
	// Records and Decisions must be stored together, after those of every earlier
	// Ready. Then, if Seq is not 0, call Stored with it.
	Records   []Record
	Decisions []decision.Decision
	Seq       uint64
	// Routine is true if the records need no sync, and no call of Stored.
	Routine bool
	// Notify lists the connections that should rebalance.
	Notify []ConnID
	// Wake is true if requests that were told to wait should be tried again.
	Wake bool
}

// Call is a *StartCall, a *RecoverCall or a *MergeCall.
type Call interface{ isCall() }

func (*StartCall) isCall()   {}
func (*RecoverCall) isCall() {}
func (*MergeCall) isCall()   {}

// outbox gathers the next Ready.
type outbox struct {
	calls       []Call
	decisions   []decision.Decision
	notify      []ConnID
	wake        bool
	teamChanged bool

	// What differs from the stored records.
	group, locks bool
	topics       []*topic
	queues       []*queue
	deleted      []Record

	flush     bool // hand the differences over now
	urgent    bool // and sync them
	flushedAt time.Time

	written, stored uint64 // the last Seq handed over, and the last reported back
	lastUrgent      uint64 // the last Seq that somebody may be waiting for
}

func (o *outbox) dirty() bool {
	return o.group || o.locks || len(o.topics) > 0 || len(o.queues) > 0 || len(o.deleted) > 0
}

// HasReady reports whether Ready would return anything.
func (g *Group) HasReady() bool {
	o := &g.out
	return o.flush || o.wake || len(o.calls) > 0 || len(o.notify) > 0
}

// Ready hands over what the group needs done, once.
func (g *Group) Ready() Ready {
	o := &g.out
	r := Ready{Calls: o.calls, Notify: o.notify, Wake: o.wake}
	o.calls, o.notify, o.wake = nil, nil, false
	if o.flush {
		o.written++
		r.Seq, r.Routine = o.written, !o.urgent
		r.Records, r.Decisions = g.takeRecords(), o.decisions
		o.decisions, o.flush, o.urgent = nil, false, false
	}
	return r
}

// Flush puts routine commits in the next Ready, without waiting for a Tick.
func (g *Group) Flush() {
	if g.out.dirty() {
		g.out.flush = true
	}
}

// Stored tells the group that the Ready with this Seq, and all before it, are in the log.
func (g *Group) Stored(seq uint64) {
	g.out.wake = g.out.wake || !g.Durable()
	g.out.stored = max(g.out.stored, seq)
}

// Durable reports whether everything but routine commits is in the log.
func (g *Group) Durable() bool { return g.out.stored >= g.out.lastUrgent }

// urge asks for the differences to be synced now, and returns the Seq that will carry them.
func (g *Group) urge() uint64 {
	g.out.flush, g.out.urgent = true, true
	g.out.lastUrgent = g.out.written + 1
	return g.out.lastUrgent
}

// record journals a decision that is about the whole group, or a whole topic.
func (g *Group) record(d decision.Decision, facts any) {
	d.Group, d.Time = g.name, g.world.Now()
	if facts != nil {
		d.Facts = marshal(facts)
	}
	g.out.decisions = append(g.out.decisions, d)
	g.urge()
}

// recordOn journals a decision about q, which answers nobody until it is stored.
func (g *Group) recordOn(q *queue, d decision.Decision, facts any) {
	d.Topic, d.Queue = q.topic.name, new(q.id)
	g.record(d, facts)
	g.saveNow(q)
}

// save marks q to be stored by the next flush.
func (g *Group) save(q *queue) {
	if !q.dirty {
		q.dirty = true
		g.out.queues = append(g.out.queues, q)
	}
}

// saveNow stores q at once, and holds its requests until then.
func (g *Group) saveNow(q *queue) {
	g.save(q)
	q.needs = g.urge()
}

func (g *Group) saveTopic(t *topic) {
	if !t.dirty {
		t.dirty = true
		g.out.topics = append(g.out.topics, t)
	}
	g.urge()
}

func (g *Group) saveGroup() {
	g.out.group = true
	g.urge()
}

// marshal encodes one of this package's own plain structs, which cannot fail.
func marshal(v any) json.RawMessage {
	b, _ := json.Marshal(v)
	return b
}
