package groups

import (
	"slices"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/filter"
	"github.com/tidemarkmq/tidemark/pluginapi"
)

// Pull is one request for messages. Pass the same one again each time that it is woken.
type Pull struct {
	Topic  string
	Queue  int
	Offset int64
	Commit int64          // the commit that it carries; negative for none
	Filter *filter.Filter // its own; nil to use the heartbeat's
	Lite   bool           // it comes from a lite pull consumer

	holder     *holder
	epoch      uint32
	wants      *Wants // its connection's when it came
	steered    bool   // it came before the start was decided
	seek       bool   // it is a pull consumer's seek, whatever else that consumer pulls while it is held
	waitedAway bool
	reads      bool // its last Grant was a Read of the holder's lanes
}

// Action is what to do with a pull.
type Action int

// The actions. After Read, Hold, Skip or Moved, call Served before answering.
const (
	Read           Action = iota // from Offset
	Hold                         // until a Wake; when it can wait no longer, tell it Offset
	Skip                         // tell it to pull at Offset, which is further on
	Moved                        // tell it that its offset is wrong, and Offset is right
	Void                         // the client has given up the queue, or its filter, since: answer so that it adopts nothing
	Refuse                       // the policy gave this member no queues, for Reason
	NoSubscription               // nobody knows what it wants
)

// Grant is the answer to a Pull.
type Grant struct {
	Action    Action
	Offset    int64
	End       int64         // for Read: Selector is good only below this offset
	Selector  Selector      // for Read
	Broadcast bool          // it is a broadcasting member's
	Deciding  bool          // for Hold: it waits for a decision, which should take moments
	Patience  time.Duration // for Hold: if not 0, wait no longer than this
	Reason    string
}

// Pull says how to answer p. In a group that agrees, a routine pull allocates nothing.
func (g *Group) Pull(caller *Caller, p *Pull) (Grant, error) {
	c := g.conn(caller)
	first := p.holder == nil
	if first {
		c.infer(p)
	}
	p.reads = false
	q := g.find(p.Topic, p.Queue)
	if c.broadcast || q == nil && !g.needsPosition(p) {
		return g.pullUntracked(c, p), nil
	}
	if q == nil || q.topic.anchor == nil {
		if !first { // it was held when the group's offsets were deleted, and must not bring the group back
			return Grant{Action: Void}, nil
		}
		if q != nil && c.seeks() && !c.consumer && p.Offset >= 0 {
			return g.pullUntracked(c, p), nil
		}
		var err error
		if q, err = g.locate(p.Topic, p.Queue); err != nil {
			return Grant{}, err
		}
	}
	c.consumer = true
	h := g.holder(c, q)
	if first {
		p.holder, p.epoch, p.wants = h, h.epoch, c.wants
		if h.filter != p.Filter {
			h.filter = p.Filter
			g.bind(h)
		}
		g.arrive(h, p)
	} else if p.holder != h || p.epoch != h.epoch && !h.lost && p.Offset != h.next || p.outdated(c) {
		return Grant{Action: Void}, nil
	}
	grant := g.pull(h, p)
	p.epoch = h.epoch
	return grant, nil
}

// outdated reports whether c has changed its filter while p waited. The client
// would sift the answer with the old one, and drop what it now wants.
func (p *Pull) outdated(c *conn) bool {
	return p.wants != c.wants && p.wants != nil && c.wants != nil && !sameFilter(p.wants.filters[p.Topic], c.wants.filters[p.Topic])
}

// infer tells the kind of a client that has sent no heartbeat from how it pulls.
func (c *conn) infer(p *Pull) {
	switch {
	case c.client.Kind != "":
	case p.Filter == nil:
		c.client.Kind = pluginapi.PushConsumer
	case p.Lite || p.Commit < 0 && p.Offset >= 0:
		c.client.Kind = pluginapi.PullConsumer
	}
}

// needsPosition is false for the pulls of tools and broadcasting members, which leave no trace.
func (g *Group) needsPosition(p *Pull) bool {
	if t := g.topics[p.Topic]; t != nil && t.anchor != nil {
		return true
	}
	_, broadcast := g.broadcast[p.Topic]
	return !broadcast && (p.Offset < 0 || p.Commit > 0)
}

func (g *Group) pullUntracked(c *conn, p *Pull) Grant {
	f := p.Filter
	onlyTags, broadcast := g.broadcast[p.Topic]
	if c.wants != nil {
		if own := c.wants.filters[p.Topic]; own != nil && (f == nil || own.SQL() != "") {
			f = own
		}
	}
	if f == nil && !onlyTags {
		return Grant{Action: NoSubscription}
	}
	lo, hi := g.world.Queue(p.Topic, p.Queue).Range()
	// Told "moved", a 4.9.8 broadcast consumer set to FIRST comes back at 0 for ever.
	if p.Offset > hi || p.Offset < lo && !broadcast {
		return Grant{Action: Moved, Offset: min(max(p.Offset, lo), hi)}
	}
	return Grant{Action: Read, Offset: max(p.Offset, lo), End: hi, Selector: Selector{filter: f}, Broadcast: c.broadcast}
}

// arrive does what a pull means only once, however often it is woken.
func (g *Group) arrive(h *holder, p *Pull) {
	q, c := h.queue, h.conn
	lo, hi := q.extent.Range()
	if q.decided() && !h.lost && p.Offset >= lo && p.Offset <= hi && !g.unplaced(h) {
		known := h.asked || h.pulled
		if c.seeks() {
			_, highest := h.reading.span(q)
			h.seeking = p.Offset < highest && (h.seeking || !g.varied || !known || p.Offset < h.next)
			h.floor = min(h.floor, p.Offset)
			p.seek = h.seeking
		}
		if !known || p.Offset != h.next {
			h.from, h.next = p.Offset, p.Offset
			if !c.seeks() {
				h.takeItsWord(p.Offset)
			}
		}
		h.pulled = true
	}
	if p.Commit >= 0 {
		g.commit(h, p.Commit)
	}
}

// takeItsWord fills in what a restart has lost: a push consumer never seeks, so it was served up to where it pulls.
func (h *holder) takeItsWord(offset int64) {
	q := h.queue
	for _, l := range h.reading.lanes {
		if l.index != dropped && q.served[l.index] == unknown {
			q.served[l.index] = max(offset, q.offsets[l.index])
		}
	}
}

// ahead reports whether offset is past messages of h's lanes that nobody has been served.
func (h *holder) ahead(offset int64) bool {
	q := h.queue
	return slices.ContainsFunc(h.reading.lanes, func(l *lane) bool {
		return l.index != dropped && q.served[l.index] != unknown && offset > max(q.served[l.index], q.offsets[l.index])
	})
}

// unplaced reports whether it is not yet known which lanes h reads.
func (g *Group) unplaced(h *holder) bool {
	c := h.conn
	return c.clustering() && c.team == nil || g.stranger(c) && h.filter == nil && h.reading.team == nil
}

func (g *Group) pull(h *holder, p *Pull) Grant {
	c, q := h.conn, h.queue
	hold := Grant{Action: Hold, Offset: p.Offset, Deciding: true}
	switch {
	case c.refused != "":
		return Grant{Action: Refuse, Reason: c.refused}
	case g.stranger(c) && p.Filter == nil:
		g.prompt(c)
		return hold
	case g.unplaced(h):
		return hold
	}
	f, ok := g.filterFor(h, p)
	if !ok {
		return Grant{Action: NoSubscription}
	}
	lo, hi := q.extent.Range()
	if !q.decided() {
		if h.keepsOwnOffsets() && p.Offset >= lo && p.Offset <= hi {
			return Grant{Action: Read, Offset: p.Offset, End: hi, Selector: Selector{filter: f}}
		}
		return g.awaitStart(h, p)
	}
	g.expire(q)
	if q.needs > g.out.stored {
		return hold
	}
	q.undecided.fresh = false
	if p.steered {
		p.steered, h.lost = false, h.lost || p.Offset != h.position()
	}
	if g.varied && !h.lost && !c.seeks() && p.Offset <= hi && h.ahead(p.Offset) {
		g.lose(h) // it got there with another filter
	}
	if h.lost {
		if grant, found := g.steer(h, p); !found {
			return grant
		}
	}
	from := p.Offset
	if from < lo || from > hi {
		if from, ok = g.correct(h, p, lo, hi); !ok {
			return hold
		}
		if from < p.Offset {
			return Grant{Action: Moved, Offset: from}
		}
	}
	if h.reading.standby {
		hold.Offset, hold.Deciding = max(from, h.position()), false
		if !h.handsOverUntil.IsZero() {
			hold.Patience = handOverPace
		}
		return hold
	}
	if g.awaitsHandOver(q) {
		return hold
	}
	if p.seek && !g.varied && from < h.position() { // where members differ, the position also moves without h
		h.seeking, h.floor = true, min(h.floor, from)
	}
	if !h.seeking {
		from = max(from, h.position())
	}
	p.reads = true
	return Grant{Action: Read, Offset: from, End: hi, Selector: g.selector(h, f, from, hi)}
}

// filterFor gives the filter that applies to p, if there is any.
func (g *Group) filterFor(h *holder, p *Pull) (*filter.Filter, bool) {
	r := h.reading
	if r.team == nil || g.teamOf(h.conn) != r.team {
		return p.Filter, p.Filter != nil
	}
	// Go's pull consumer calls every expression a tag list, so its heartbeat knows better.
	if p.Filter != nil && r.filter.SQL() == "" && (h.conn.seeks() || h.conn.wants == nil) {
		return p.Filter, true
	}
	return r.filter, true
}

// Served notes that p is being answered with next, having been given all that it
// wants from from on. It reports false, and p must be put to Pull again, if the
// position has been moved since p's Grant.
func (g *Group) Served(p *Pull, from, next int64) bool {
	h := p.holder
	if h == nil {
		return true
	}
	q := h.queue
	if h.epoch != p.epoch || p.reads && h.version != g.version {
		return false
	}
	if h.lost || !q.decided() || g.unplaced(h) || next < 0 {
		return true
	}
	if !h.pulled || next < h.from {
		h.from = from
	}
	h.next, h.pulled = next, true
	if !p.reads {
		return true
	}
	if position := q.position(); from <= position && position < next {
		q.servedAt = g.world.Now()
	}
	for _, l := range h.reading.lanes {
		if i := l.index; i != dropped {
			if reached := max(q.served[i], h.reading.at(q, l)); from <= reached {
				q.served[i] = max(reached, next)
			}
		}
	}
	if g.varied && next > from {
		g.save(q)
	}
	return true
}
