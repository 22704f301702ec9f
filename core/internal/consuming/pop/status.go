package pop

import (
	"slices"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/consuming/position"
	"github.com/tidemarkmq/tidemark/internal/decision"
)

// Status is how far a group has got with a queue, under the lanes that are wanted.
type Status struct {
	InFlight int64 // handed out, and invisible: at work, or waiting for a retry
	Held     int64 // those of InFlight that stay so while their member lives
	Due      int64 // handed out before, and now waiting for a receive
	Behind   int64 // waiting for an earlier message of their message group
	Acked    int64 // offsets beyond the position that need nothing more
	Fresh    int64 // the first offset that has never been handed out
	Full     bool  // see Queue.Full

	Oldest      *Lease // the lowest of those that have been
	LongestHeld *Lease
}

// Lease describes an open message.
type Lease struct {
	Offset   int64
	Attempt  int       // how often it has been handed out; 0 if never
	InFlight bool      // it is invisible,
	Until    time.Time // until then at the latest
	Holder   Holder
	Behind   bool
}

func (e *entry) describe(offset int64, now time.Time) *Lease {
	return &Lease{offset, int(e.attempts), e.leased(now.UnixMilli()), time.UnixMilli(e.due), e.holder, e.behind}
}

// Lease is nil unless the message at offset is open. q may be nil.
func (q *Queue) Lease(offset int64, now time.Time) *Lease {
	if e := q.find(offset); e != nil {
		return e.describe(offset, now)
	}
	return nil
}

// Finished lists, in order, the ranges beyond a lane's position in which it has nothing open. q may be nil.
func (q *Queue) Finished(l *position.Lane) []decision.Range {
	if q == nil {
		return nil
	}
	return q.byKey[l.Key].finished()
}

// Passed reports whether a lane has come past offset, so that its message there is open or finished. q may be nil.
func (q *Queue) Passed(l *position.Lane, offset int64) bool {
	return q != nil && q.byKey[l.Key] != nil && offset < q.byKey[l.Key].next
}

// Acked lists the ranges within r in which, as of the last sync, no lane had anything left to do. q may be nil.
func (q *Queue) Acked(r decision.Range) (ranges []decision.Range) {
	if q == nil || len(q.tracks) == 0 || len(q.tracks) < len(q.topic.positions.Lanes()) {
		return nil
	}
	var open []int64
	for _, k := range q.tracks {
		r.To = min(r.To, k.next)
		for offset := range k.all {
			open = append(open, offset)
		}
	}
	slices.Sort(open)
	for _, offset := range append(open, r.To) {
		if end := min(offset, r.To); r.From < end {
			ranges = append(ranges, decision.Range{From: r.From, To: end})
		}
		r.From = max(r.From, offset+1)
	}
	return ranges
}

// searched is the offset below which every wanted lane has nothing left but what is open. It is never if none is wanted.
func (q *Queue) searched() int64 {
	next := int64(never)
	for _, l := range q.topic.positions.Lanes() {
		if at, _ := q.positions.Lane(l); l.Live && q.byKey[l.Key] == nil {
			next = min(next, at)
		} else if l.Live {
			next = min(next, q.byKey[l.Key].next)
		}
	}
	return next
}

// Done counts the messages within r that no wanted lane has left to do. q may be nil.
func (q *Queue) Done(r decision.Range) int64 {
	if q == nil || len(q.tracks) == 0 {
		return 0
	}
	next := q.searched()
	if r.To = min(r.To, next); next == never || r.To <= r.From {
		return 0
	}
	open := map[int64]bool{}
	for _, k := range q.tracks {
		for offset := range k.all {
			if !k.Live || offset >= r.To {
				break
			} else if offset >= r.From {
				open[offset] = true
			}
		}
	}
	return r.To - r.From - int64(len(open))
}

// Status takes a time that grows with what is open. q may be nil.
func (q *Queue) Status(now time.Time) (s Status) {
	if q == nil || len(q.tracks) == 0 {
		return s
	}
	next := q.searched()
	if next == never {
		return s
	}
	s.Acked, s.Fresh, s.Full = next-q.positions.Position(), next, q.Full()
	counted := map[int64]*[pageSize]bool{}
	for _, k := range q.tracks {
		for i := 0; k.Live && i < len(k.pages); i++ {
			p := k.pages[i]
			if counted[p.base] == nil {
				counted[p.base] = new([pageSize]bool)
			}
			s.add(p, counted[p.base], next, now)
		}
	}
	return s
}

func (s *Status) add(p *page, counted *[pageSize]bool, next int64, now time.Time) {
	millis := now.UnixMilli()
	for i := range p.entries {
		e := &p.entries[i]
		if counted[e.slot] {
			continue
		}
		if counted[e.slot] = true; p.offset(e) < next {
			s.Acked--
		}
		switch {
		case e.leased(millis):
			if s.InFlight++; e.holder != 0 {
				s.Held++
				if s.LongestHeld == nil || e.due < s.LongestHeld.Until.UnixMilli() {
					s.LongestHeld = e.describe(p.offset(e), now)
				}
			}
		case e.behind:
			s.Behind++
		case e.attempts > 0:
			s.Due++
		}
		if e.attempts == 0 {
			s.Fresh = min(s.Fresh, p.offset(e))
		} else if s.Oldest == nil || p.offset(e) < s.Oldest.Offset {
			s.Oldest = e.describe(p.offset(e), now)
		}
	}
}
