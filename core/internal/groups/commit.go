package groups

import (
	"cmp"
	"fmt"
	"math"

	"github.com/tidemarkmq/tidemark/internal/decision"
	"github.com/tidemarkmq/tidemark/pluginapi"
)

// Commit takes p's word that it has handled a queue up to offset. awaited is true
// if the sender waits for the reply. A routine commit allocates nothing.
func (g *Group) Commit(p *Caller, topic string, id int, offset int64, awaited bool) error {
	c := g.conn(p)
	if offset < 0 || c.broadcast {
		return nil // Go commits -1 for a queue on which it has read nothing
	}
	// Older mqadmin resets and clones offsets this way. Go never marks a request as one-way.
	if awaited && !c.consumer && c.client.Language != "GO" {
		if p.NoReset != nil {
			return p.NoReset
		}
		return g.resetByCommit(c, cmp.Or(p.Asker, c.name()), topic, id, offset)
	}
	q := g.find(topic, id)
	if q == nil {
		var err error
		if q, err = g.locate(topic, id); err != nil {
			return err
		}
	}
	g.commit(g.holder(c, q), offset)
	return nil
}

// Judged reports whether no commit on the queue waits for the policy.
func (g *Group) Judged(topic string, id int) bool {
	q := g.find(topic, id)
	return q == nil || q.judging == 0
}

func (g *Group) commit(h *holder, offset int64) {
	q := h.queue
	if !q.decided() {
		g.commitFirst(h, offset)
		return
	}
	g.expire(q)
	position := h.position()
	_, hi := q.extent.Range()
	switch {
	case h.lost:
		if offset != position {
			g.ignoreFenced(h, offset)
		}
	case g.unplaced(h) && h.reading.team == nil:
		h.deferred = offset
	case h.badCommit.call != nil:
		h.badCommit.latest = offset
	case q.fence != nil && h.pulled && offset > h.next, offset < h.floor:
		g.ignoreFenced(h, offset)
	case offset < position && h.overtaken(g, offset):
		h.committed = offset
		g.noteProgress(h)
	case offset < position, offset > hi:
		g.judge(h, offset)
	default:
		g.advance(h, g.earned(h, offset))
	}
}

// earned caps a commit where members have differed: the client may have reached
// offset with another filter, or while it stood by. Only a seek passes what was not served.
func (g *Group) earned(h *holder, offset int64) int64 {
	if !g.varied || h.conn.seeks() && h.pulled && !h.reading.standby {
		return offset
	}
	if h.pulled || h.asked {
		offset = min(offset, h.next)
	}
	if gap := h.gap(offset); gap.From < gap.To {
		return gap.From
	}
	return offset
}

// overtaken reports whether a commit is low only because another team, reading
// the same lanes, has got further. That is how standing by looks, and no fault.
func (h *holder) overtaken(g *Group, offset int64) bool {
	return g.varied && !h.conn.left && (h.reading.standby || !h.seeking && (h.pulled || h.asked) && offset >= h.committed)
}

func (g *Group) noteProgress(h *holder) {
	if h.committed >= h.next {
		g.handedOver(h)
	}
}

// advance raises h's lanes to offset, and records whatever that passes unserved.
func (g *Group) advance(h *holder, offset int64) {
	q, r := h.queue, h.reading
	gap := h.gap(offset)
	if gap.From < gap.To {
		if !g.afford() {
			return
		}
		g.recordOn(q, decision.Decision{
			Kind: decision.Commit, Client: h.conn.name(), Policy: decision.ByCore, Result: decision.Moved,
			From: new(h.position()), To: new(offset), Skipped: new(gap),
			Reason: fmt.Sprintf("%s committed %d, past offsets %d to %d, which the broker has no record of serving to the group",
				h.conn.name(), offset, gap.From, gap.To-1),
		}, g.recoverFacts(h, pluginapi.CommitRequest, offset))
	}
	if r.shared && !r.standby && r.team.readings[q.topic.name] == r && offset > q.cursors[r.team] {
		if q.cursors == nil {
			q.cursors = map[*team]int64{}
		}
		q.cursors[r.team] = offset
	}
	moved := false
	for _, l := range r.lanes {
		i, to := l.index, offset
		if i == dropped {
			continue
		}
		if gap.From < gap.To || q.served[i] != unknown {
			q.served[i] = max(q.served[i], offset)
		}
		if h.pulled && h.from <= q.served[i] && gap.From < gap.To {
			q.served[i] = max(q.served[i], h.next)
		}
		if len(l.readers) > 1 {
			for _, reader := range l.readers {
				to = min(to, q.cursors[reader.team])
			}
		}
		if to > q.offsets[i] {
			q.offsets[i], moved = to, true
		}
	}
	h.committed = offset
	g.noteProgress(h)
	if moved {
		q.movedAt = g.world.Now()
		q.lowerFence()
		g.save(q)
	}
}

// gap gives the offsets that a commit would pass though they were never served. It may be empty.
func (h *holder) gap(offset int64) decision.Range {
	q := h.queue
	gap := decision.Range{From: math.MaxInt64, To: offset}
	for _, l := range h.reading.lanes {
		// A push consumer never seeks, so what it commits after a restart was served before it.
		if i := l.index; i != dropped && (q.served[i] != unknown || h.conn.client.Kind != pluginapi.PushConsumer) {
			gap.From = min(gap.From, max(q.served[i], h.reading.at(q, l)))
		}
	}
	if h.pulled && h.from <= offset && offset <= h.next && !h.reading.standby {
		gap.To = h.from
	}
	return gap
}

// commitDeferred takes the commit that h made before it had said what it wants.
func (g *Group) commitDeferred(h *holder) {
	offset := h.deferred
	h.deferred = unknown
	_, hi := h.queue.extent.Range()
	if !h.lost && !h.conn.seeks() && offset > h.position() && offset <= hi {
		g.advance(h, g.earned(h, offset))
	}
}

// commitFirst takes a commit on a queue with no start, from a client that keeps its own offsets.
func (g *Group) commitFirst(h *holder, offset int64) {
	q := h.queue
	lo, hi := q.extent.Range()
	if u := &q.undecided; h.lost || u.held || u.waiting || u.proposed || q.topic.anchor == nil {
		return
	}
	d := decision.Decision{Kind: decision.Start, Client: h.conn.name(), Policy: decision.ByCore}
	facts := map[string]any{"client": h.conn.client, "offset": offset, "min": lo, "max": hi}
	if offset < lo || offset > hi {
		if !h.badCommit.repeats(outside, g.world.Now()) && g.afford() {
			d.Kind, d.Result = decision.Commit, decision.Ignored
			d.Reason = fmt.Sprintf("%s committed %d, but the queue runs from %d to %d", h.conn.name(), offset, lo, hi)
			g.recordOn(q, d, facts)
		}
		return
	}
	d.Result, d.To = decision.Chosen, new(offset)
	d.Reason = fmt.Sprintf("%s committed %d without having been given a start, so the group goes on from there", h.conn.name(), offset)
	if from := g.anchoredAt(q); from < offset {
		d.Skipped = &decision.Range{From: from, To: offset}
	}
	g.begin(q, offset)
	g.recordOn(q, d, facts)
	g.bind(h)
	h.committed = offset
	g.out.wake = true
}

// ignoreFenced drops a commit that predates a move, on record unless the move was no news.
func (g *Group) ignoreFenced(h *holder, offset int64) {
	q := h.queue
	if q.fence == nil || q.fence.Cause == "" || h.badCommit.repeats(fenced, g.world.Now()) || !g.afford() {
		return
	}
	position := h.position()
	g.recordOn(q, decision.Decision{
		Kind: decision.Commit, Client: h.conn.name(), Policy: decision.ByCore, Result: decision.Ignored,
		From: new(position), To: new(position),
		Reason: fmt.Sprintf("%s committed %d, an offset that it reached before %s moved the group, so %d stays",
			h.conn.name(), offset, q.fence.Cause, position),
	}, g.recoverFacts(h, pluginapi.CommitRequest, offset))
}
