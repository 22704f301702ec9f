package groups

import (
	"fmt"
	"slices"
	"time"

	"github.com/tidemarkmq/tidemark/internal/decision"
)

// abandonedAfter is how long nobody must have wanted a lane before retention
// passing it ends it. Until then it is only moved along.
const abandonedAfter = time.Hour

// Expire records what retention, or the deletion of a topic, has taken from
// under the group's positions, and moves them on. Requests notice that for
// themselves; this is for groups that make none.
func (g *Group) Expire() {
	now := g.world.Now()
	for _, t := range g.sortedTopics() {
		passed := map[*lane]bool{}
		for q := range t.started {
			lo, _ := q.extent.Range()
			for i, l := range t.lanes {
				if q.offsets[i] < lo && !l.Live && now.Sub(l.Since) > abandonedAfter && !g.awaited(t, l) {
					passed[l] = true
				}
			}
		}
		_, count := g.world.Topic(t.name)
		g.expireTopic(t, count, "")
		if len(passed) > 0 && len(passed) < len(t.lanes) {
			g.abandon(t, passed)
		}
	}
}

// deletionMemory is the longest that a deleted position fences off clients that remember it.
const deletionMemory = 24 * time.Hour

// ForgetDeleted drops the fences of deletions older than deletionMemory and, if
// no client is connected, of all that were made before a time.
func (g *Group) ForgetDeleted(before time.Time) {
	now := g.world.Now()
	for _, t := range g.topics {
		if t.anchor == nil && (now.Sub(t.deleted) > deletionMemory || t.deleted.Before(before) && len(g.conns) == 0) {
			g.dropTopic(t)
		}
	}
}

// TopicDeleted records what the group had not read of a topic that is gone, and ends its held pulls.
func (g *Group) TopicDeleted(name string, queues int, by string) {
	if t := g.topics[name]; t != nil {
		g.expireTopic(t, queues, by)
		g.out.wake = true
	}
}

// expireTopic covers the queues that have no start too: the group is owed those from its anchor on.
func (g *Group) expireTopic(t *topic, queues int, by string) {
	if t.anchor == nil {
		return
	}
	for id := range max(queues, len(t.queues)) {
		if lo, _ := g.world.Queue(t.name, id).Range(); lo > 0 {
			g.expireBy(g.queue(t, id), by)
		}
	}
}

// awaited reports whether a member that has no team yet wants l.
func (g *Group) awaited(t *topic, l *lane) bool {
	for _, c := range g.conns {
		if c.clustering() && c.wants.filters[t.name] != nil && slices.Contains(t.covered(g.lanesOf(c.wants, t.name)), l) {
			return true
		}
	}
	return false
}

func (g *Group) expire(q *queue) { g.expireBy(q, "") }

// expireBy takes the name of whoever deleted the topic, if that is the cause.
func (g *Group) expireBy(q *queue, by string) {
	lo, _ := q.extent.Range()
	from := q.unreadFrom()
	if from >= lo {
		return
	}
	facts := q.moveFacts()
	d := decision.Decision{Kind: decision.Expire, Client: by, Policy: decision.ByCore, Result: decision.Lost, Skipped: &decision.Range{From: from, To: lo}}
	var behind []string
	if q.decided() {
		d.Result, d.From = decision.Moved, new(q.position())
		for i, l := range q.topic.lanes {
			if q.offsets[i] < lo {
				q.offsets[i] = lo
				behind = append(behind, l.String())
			}
		}
		d.To = new(q.position())
	} else {
		q.undecided.lost = lo
	}
	cause := "expired"
	if id, count := g.world.Topic(q.topic.name); count == 0 {
		cause = "were deleted with their topic"
	} else if id != q.topic.anchor.TopicID && q.topic.anchor.TopicID != 0 {
		cause = "expired, or were deleted with an earlier topic of this name,"
	}
	d.Reason = fmt.Sprintf("offsets %d to %d (%d messages) %s before the group had committed them", from, lo-1, lo-from, cause)
	if len(behind) < len(q.offsets) {
		d.Reason += fmt.Sprintf("; that affects only %s", brief(behind))
	}
	g.recordOn(q, d, facts)
}

// abandon ends lanes that nobody has wanted for as long as messages are kept.
func (g *Group) abandon(t *topic, lanes map[*lane]bool) {
	for q := range t.started {
		from, position := q.position(), q.position()
		var names []string
		for i, l := range t.lanes {
			if lanes[l] {
				from, names = min(from, q.offsets[i]), append(names, l.String())
			}
		}
		d := decision.Decision{
			Kind: decision.Expire, Policy: decision.ByCore, Result: decision.Deleted, From: new(position), To: new(position),
			Reason: fmt.Sprintf("no member has wanted %s for so long that retention has passed it; "+
				"its position is dropped, and if it is wanted again it starts with the rest of the group", brief(names)),
		}
		if from < position {
			d.Skipped = &decision.Range{From: from, To: position}
		}
		g.recordOn(q, d, q.moveFacts())
	}
	g.dropLanes(t, func(l *lane) bool { return lanes[l] })
	g.arrange()
}

// Risk is unread messages that retention will soon take.
type Risk struct {
	Topic  string
	Queue  int
	Unread decision.Range
}

// Risks lists what the group has not read below each queue's horizon, and has not been warned of yet.
func (g *Group) Risks(horizons map[QueueRef]int64) []Risk {
	var risks []Risk
	for _, t := range g.sortedTopics() {
		_, count := g.world.Topic(t.name)
		for id := range count {
			to := horizons[QueueRef{t.name, id}]
			if to == 0 || t.anchor == nil {
				continue
			}
			q := g.queue(t, id)
			position := q.unreadFrom()
			if q.decided() {
				position = q.position()
			}
			if position < to && q.warned < to {
				q.warned = to
				risks = append(risks, Risk{Topic: t.name, Queue: q.id, Unread: decision.Range{From: position, To: to}})
			}
		}
	}
	return risks
}
