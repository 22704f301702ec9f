package transactions

import (
	"container/heap"
	"time"

	"github.com/tidemarkmq/tidemark/internal/message"
)

// line is the transactions that are due, and about which no producer could be asked. They are alike in
// all that decides who may be, so only the oldest is tried, and the next as soon as that has worked.
// However many wait, they cost as much as one.
type line struct {
	kind    kind
	turn    half     // stands for the line in the Manager's schedule
	waiting schedule // by when they were stored
	tried   *half    // the last to have left it for a try
}

type kind struct{ group, topic, owner string }

// lineUp has m wait for a producer. Whether its line rests goes only by the line's own tries, or newcomers could put them off for ever.
func (t *Manager) lineUp(m *parked) {
	k := kind{string(m.Properties.Get(message.ProducerGroup)), m.Topic, string(m.Properties.Get(message.Owner))}
	t.mu.Lock()
	defer t.mu.Unlock()
	h, l := t.open[m.Handle], t.lines[k]
	if h == nil || h.verdict != undecided {
		return
	}
	if l == nil {
		l = &line{kind: k, tried: h}
		l.turn.line, t.lines[k] = l, l
		heap.Push(&t.schedule, &l.turn)
	}
	t.unschedule(h)
	h.line, h.checkAt = l, time.UnixMilli(m.StoredAt)
	if heap.Push(&l.waiting, h); l.tried == h {
		t.rest(l)
	}
}

// The rest need t.mu.

func (t *Manager) rest(l *line) { t.checkIn(&l.turn, min(absentWait, t.opts.CheckInterval)) }

// takeTurn moves the oldest of l to the schedule and returns it, unless it is plain that nothing can be done about it.
func (t *Manager) takeTurn(l *line) *half {
	h := l.waiting[0]
	if !t.producers.Has(l.kind.group) && !t.tooOld(h.checkAt, t.opts.Now()) {
		t.rest(l)
		return nil
	}
	l.tried = h
	// The line alternates with whatever else is due. Behind all of that, it would get one turn for each pass over a backlog.
	if t.checkIn(&l.turn, 0); t.schedule[0] != &l.turn {
		l.turn.checkAt = t.schedule[0].checkAt.Add(1)
		heap.Fix(&t.schedule, l.turn.index)
	}
	t.unschedule(h)
	heap.Push(&t.schedule, h)
	return h
}

// unschedule takes h out of its line, or else out of the schedule.
func (t *Manager) unschedule(h *half) {
	l := h.line
	if l == nil {
		heap.Remove(&t.schedule, h.index)
		return
	}
	h.line = nil
	if heap.Remove(&l.waiting, h.index); len(l.waiting) == 0 {
		heap.Remove(&t.schedule, l.turn.index)
		delete(t.lines, l.kind)
	}
}
