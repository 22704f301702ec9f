package groups

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/filter"
)

// A team that another displaces first finishes what it was served, so that the
// new reader repeats nothing. Its commits ride on its pulls, so those are
// answered often meanwhile.
const (
	handOverLimit = 3 * time.Second
	handOverPace  = 500 * time.Millisecond
)

// holder is one connection's dealings with one queue. Commits name no client, so this is what they are judged by.
type holder struct {
	conn  *conn
	queue *queue

	reading *reading
	filter  *filter.Filter // of its pulls, if they carry one
	version uint64         // the group's when reading was chosen

	asked  bool // it has been given an offset
	pulled bool // it has been answered a pull
	// It has had everything that it wants from from up to next, where it should pull next.
	from, next int64
	committed  int64
	deferred   int64 // a commit made before its heartbeat, or unknown
	seeking    bool  // it reads again what the group has passed

	// lost means that its idea of the offset predates a fence, or is a
	// placeholder. Its commits do not count until it pulls at its position.
	lost     bool
	epoch    uint32 // rises when it gets lost, and when it is found
	absences int    // since it got lost
	floor    int64  // where it was last found; lower commits are leftovers

	handsOverUntil time.Time
	choices        int // times it was told to choose its own start
	badPull        badPull
	badCommit      badCommit
}

func (g *Group) holder(c *conn, q *queue) *holder {
	h := c.holders[q]
	if h == nil {
		h = &holder{conn: c, queue: q, deferred: unknown, lost: q.fence != nil || q.undecided.held}
		c.holders[q] = h
		q.holders = append(q.holders, h)
	}
	if h.version != g.version {
		g.bind(h)
	}
	return h
}

func (h *holder) position() int64 {
	lowest, _ := h.reading.span(h.queue)
	return lowest
}

// holds reports whether the queue is, as far as the broker can tell, still h's.
func (h *holder) holds() bool { return h.pulled && !h.conn.left }

func (g *Group) rebind(c *conn) {
	for _, h := range slices.SortedFunc(maps.Values(c.holders), func(a, b *holder) int {
		return cmp.Or(cmp.Compare(a.queue.topic.name, b.queue.topic.name), a.queue.id-b.queue.id)
	}) {
		g.bind(h)
	}
}

// bind gives h the reading that is now its own.
func (g *Group) bind(h *holder) {
	c, q, old := h.conn, h.queue, h.reading
	h.version = g.version
	var r *reading
	if t := g.teamOf(c); t != nil {
		r = t.readings[q.topic.name]
	}
	if r != nil && c.wants == nil && h.filter != nil && !sameFilter(h.filter, r.filter) {
		r, old = nil, nil // its pulls show that it is not like the team after all
	}
	if r == nil {
		// One that has left its team, or the topic, may still commit what it was served there.
		if old == nil || old.team == nil || h.filter != nil && !h.pulled {
			h.reading = g.looseReading(c, q.topic, h.filter)
		} else if c.refused != "" {
			g.startHandOver(h, old)
		}
		return
	}
	h.reading = r
	if old == nil || r == old || !q.decided() {
		return
	}
	if r.standby {
		g.startHandOver(h, old)
	} else {
		g.handedOver(h)
	}
	if (h.asked || h.pulled) && h.missed(old) {
		g.raiseFence(q, "")
		g.lose(h)
	}
	if h.deferred != unknown {
		g.commitDeferred(h)
	}
}

// missed reports whether h, while it read as old, went past messages that are now its own.
func (h *holder) missed(old *reading) bool {
	q := h.queue
	had := map[laneKey]bool{}
	// On shared retry lanes it passed over what another team had failed, and that team may be gone.
	if !q.topic.retry || !old.shared {
		for _, l := range old.lanes {
			had[l.laneKey] = true
		}
	}
	return slices.ContainsFunc(h.reading.lanes, func(l *lane) bool {
		return !had[l.laneKey] && !had[laneKey{Source: l.Source}] && q.offsets[l.index] < h.next
	})
}

func (g *Group) startHandOver(h *holder, old *reading) {
	if !old.standby && h.pulled && !h.lost && h.committed < h.next && h.handsOverUntil.IsZero() {
		h.handsOverUntil = g.world.Now().Add(handOverLimit)
		h.queue.handOvers++
	}
}

func (g *Group) handedOver(h *holder) {
	if !h.handsOverUntil.IsZero() {
		h.handsOverUntil = time.Time{}
		h.queue.handOvers--
		g.out.wake = true
	}
}

// awaitsHandOver reports whether a displaced reader of q is still at work.
func (g *Group) awaitsHandOver(q *queue) bool {
	if q.handOvers == 0 {
		return false
	}
	now := g.world.Now()
	for _, h := range q.holders {
		if now.Before(h.handsOverUntil) {
			g.wakeBy(h.handsOverUntil)
		} else {
			g.handedOver(h)
		}
	}
	return q.handOvers > 0
}
