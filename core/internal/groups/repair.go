package groups

import (
	"fmt"

	"github.com/tidemarkmq/tidemark/internal/decision"
)

// Repair follows a recovery, which cause puts in words. If that may have cut the log,
// clients may hold offsets of messages that are gone, and that new messages will be
// given, so every position is fenced. Otherwise only one beyond its queue's end is.
func (g *Group) Repair(cause string, cut bool) {
	for _, t := range g.sortedTopics() {
		for q := range t.started {
			facts, from := q.moveFacts(), q.position()
			beyond := false
			for i, offset := range q.offsets {
				beyond = beyond || offset > facts.Max
				q.offsets[i] = min(offset, facts.Max)
			}
			if !cut && !beyond {
				continue
			}
			copy(q.served, q.offsets)
			g.fenceOff(q, "recovery")
			g.recordOn(q, decision.Decision{
				Kind: decision.Repair, Policy: decision.ByCore, Result: decision.Moved, From: new(from), To: new(q.position()),
				Reason: fmt.Sprintf("%s, and the queue now ends at %d; "+
					"clients go on from %d, whatever they had reached", cause, facts.Max, q.position()),
			}, facts)
		}
	}
}

// RecordLoss records the part of a queue's lost offsets that the group had not
// committed. Its position stays: pulls pass them when they get there.
func (g *Group) RecordLoss(topic string, id int, lost decision.Range) {
	t := g.topics[topic]
	if t == nil || t.anchor == nil {
		return
	}
	q := g.queue(t, id)
	if lost.From = max(lost.From, q.unreadFrom()); lost.From >= lost.To {
		return
	}
	g.recordOn(q, decision.Decision{
		Kind: decision.Repair, Policy: decision.ByCore, Result: decision.Lost, Skipped: &lost,
		Reason: fmt.Sprintf("offsets %d to %d (%d messages) were damaged on disk before the group had committed them, and a repair gave them up",
			lost.From, lost.To-1, lost.To-lost.From),
	}, q.moveFacts())
}
