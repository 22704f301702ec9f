package groups

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/consuming/filter"
	"github.com/tidemarkmq/tidemark/core/internal/consuming/position"
)

// A team that another displaces first finishes what it was served, so that the
// new reader repeats nothing. Its commits ride on its pulls, so those are
// answered often meanwhile.
const (
	handOverLimit = 3 * time.Second
	handOverPace  = 500 * time.Millisecond
)

const unknown = -1

// queueReader is one connection's dealings with one queue.
type queueReader struct {
	conn  *conn
	queue *queue

	assignment *assignment
	former     *assignment    // with which it last read, while assignment waits for its lanes' starts
	filter     *filter.Filter // of its last pull, if that and not its team says what it wants
	version    uint64         // the group's when assignment was chosen

	progress
	commits
	staleness
	activity       activity
	badPull        badPull
	handsOverUntil time.Time
	gaveUp         time.Time // when its connection began to receive the topic instead; zero if it has not
	retaken        uint32    // rises when it takes the queue again, which ends its earlier pulls
}

func (g *Group) queueReader(c *conn, q *queue) *queueReader {
	qr := c.readers[q]
	if qr == nil {
		qr = &queueReader{conn: c, queue: q, progress: progress{told: unknown, last: unknown, next: unknown}, commits: commits{deferred: unknown}}
		qr.stale = q.Fence() != nil || q.Open().Held
		c.readers[q] = qr
		q.readers = append(q.readers, qr)
	}
	if qr.version != g.version {
		g.bind(qr)
	}
	return qr
}

func (qr *queueReader) position() int64 { return qr.queue.From(&qr.assignment.Reader) }

// holds reports whether the queue is, as far as the broker can tell, still qr's.
func (qr *queueReader) holds() bool { return qr.pulled && !qr.conn.left }

// showsNoFilter reports whether qr has shown no filter, in a group where that leaves open which lanes are its own.
func (g *Group) showsNoFilter(qr *queueReader) bool {
	return g.everMixed && qr.assignment.filter == nil
}

// unplaced reports whether it is not yet known which lanes qr reads, or from where.
func (g *Group) unplaced(qr *queueReader) bool {
	return qr.conn.clustering() && qr.conn.team == nil || g.showsNoFilter(qr) || qr.assignment.waits()
}

func (c *conn) sortedReaders() []*queueReader {
	return slices.SortedFunc(maps.Values(c.readers), func(a, b *queueReader) int {
		return cmp.Or(cmp.Compare(a.queue.topic.Name(), b.queue.topic.Name()), a.queue.ID()-b.queue.ID())
	})
}

func (g *Group) rebind(c *conn) {
	for _, qr := range c.sortedReaders() {
		g.bind(qr)
	}
}

// assignmentOf gives the assignment that is now qr's own, or nil if there is none.
func (g *Group) assignmentOf(qr *queueReader) *assignment {
	t := qr.queue.topic
	stated := !qr.conn.unstated || !g.everMixed
	if tm := g.teamOf(qr.conn); tm != nil {
		if r := tm.assignments[t.Name()]; r != nil && (qr.filter == nil && stated || sameFilter(qr.filter, r.filter)) {
			return r
		}
	}
	pulled := qr.conn.pulled[t]
	for _, p := range pulled {
		if sameFilter(qr.filter, p.filter) || qr.filter == nil && len(pulled) == 1 {
			return p.assignment
		}
	}
	return nil
}

// bind gives qr the assignment that is now its own.
func (g *Group) bind(qr *queueReader) {
	q, old, r := qr.queue, qr.assignment, g.assignmentOf(qr)
	qr.version = g.version
	if r == nil {
		// One that has left its team, or the topic, may still commit what it was served there.
		if old == nil || old.filter == nil || !qr.pulled && old.team != nil && qr.conn.subs == nil && !qr.conn.left {
			qr.assignment = &assignment{Reader: q.topic.ReaderOf(func(*position.Lane) bool { return !g.everMixed })}
		} else if qr.conn.refused != "" {
			g.startHandOver(qr, old)
		}
		return
	}
	qr.assignment = r
	if qr.former = cmp.Or(qr.former, old); !r.waits() {
		qr.former = nil
	}
	if old == nil || r == old || !q.Started() {
		return
	}
	if r.standby {
		g.startHandOver(qr, old)
	} else {
		g.handedOver(qr)
	}
	if (qr.asked || qr.pulled) && qr.missed(old) {
		q.RaiseFence("")
		g.markStale(qr)
	}
	if qr.deferred != unknown {
		g.commitDeferred(qr)
	}
}

// missed reports whether qr, while it read as old, went past messages that are now its own.
func (qr *queueReader) missed(old *assignment) bool {
	// On shared retry lanes it passed over what another team had failed, and that team may be gone.
	passedOver := qr.queue.topic.Retry() && old.shared
	if !passedOver && old.SameLanes(&qr.assignment.Reader) {
		return false
	}
	had := old.Keys()
	for l := range qr.assignment.Lanes {
		if offset, _ := qr.queue.Lane(l); offset < qr.next && (passedOver || !had[l.Key] && !had[position.Key{Source: l.Source}]) {
			return true
		}
	}
	return false
}

func (g *Group) startHandOver(qr *queueReader, old *assignment) {
	if !old.standby && qr.pulled && !qr.stale && qr.committed < qr.next && qr.handsOverUntil.IsZero() {
		qr.handsOverUntil = g.world.Now().Add(handOverLimit)
		qr.queue.handOvers++
	}
}

func (g *Group) handedOver(qr *queueReader) {
	if !qr.handsOverUntil.IsZero() {
		qr.handsOverUntil = time.Time{}
		qr.queue.handOvers--
		g.out.wake = true
	}
}

// awaitsHandOver reports whether a displaced reader of q is still at work.
func (g *Group) awaitsHandOver(q *queue) bool {
	if q.handOvers == 0 {
		return false
	}
	now := g.world.Now()
	for _, qr := range q.readers {
		if now.Before(qr.handsOverUntil) {
			g.wakeBy(qr.handsOverUntil)
		} else {
			g.handedOver(qr)
		}
	}
	return q.handOvers > 0
}
