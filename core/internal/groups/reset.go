package groups

import (
	"fmt"

	"github.com/tidemarkmq/tidemark/internal/decision"
)

// Target is where a reset puts the group on one queue.
type Target struct {
	Topic  string
	Queue  int
	Offset int64
	// Lanes, if set, gives other offsets for some lanes, as MoveFacts does. It is how a move is undone exactly.
	Lanes map[string]int64
	// Expect, if set, makes the whole reset fail unless the group is still there.
	Expect *int64
}

// MoveFacts are the facts of a reset, an expiry or a repair.
type MoveFacts struct {
	Min int64 `json:"min"`
	Max int64 `json:"max"`
	// Lanes has the offset that each tag or filter had before, if they differed.
	Lanes map[string]int64 `json:"lanes,omitempty"`
	// LanesTo has the offset that each had after a reset, if they differed.
	LanesTo map[string]int64 `json:"lanes_to,omitempty"`
	// Forgot names the lane that was forgotten, if it was not the whole topic.
	Forgot string `json:"forgot,omitempty"`
}

func (q *queue) moveFacts() MoveFacts {
	var facts MoveFacts
	facts.Min, facts.Max = q.extent.Range()
	facts.Lanes = q.laneOffsets()
	return facts
}

// laneOffsets gives each lane's offset by name, or nil if they are all the same.
func (q *queue) laneOffsets() map[string]int64 {
	for _, offset := range q.offsets {
		if offset != q.offsets[0] {
			named := make(map[string]int64, len(q.offsets))
			for i, l := range q.topic.lanes {
				named[l.String()] = q.offsets[i]
			}
			return named
		}
	}
	return nil
}

// Reset moves the group to all of targets, or to none. by says who asked, and reason why.
func (g *Group) Reset(targets []Target, by, reason string) error {
	for _, t := range targets {
		if err := g.checkTarget(t); err != nil {
			return err
		}
	}
	for _, t := range targets {
		q, err := g.locate(t.Topic, t.Queue)
		if err != nil {
			return err
		}
		d := decision.Decision{
			Kind: decision.Reset, Client: by, Policy: decision.ByOperator, Result: decision.Moved, To: new(t.Offset), Reason: reason,
		}
		facts := q.moveFacts()
		from := q.unreadFrom()
		if q.decided() {
			d.From = new(q.position())
		}
		if from < t.Offset {
			d.Skipped = &decision.Range{From: from, To: t.Offset}
		}
		g.setPosition(q, t.Offset)
		g.restoreLanes(q.topic, t.Lanes)
		for i, l := range q.topic.lanes {
			if offset, ok := t.Lanes[l.String()]; ok {
				q.offsets[i] = min(max(offset, facts.Min), facts.Max)
				q.served[i] = q.offsets[i]
			}
		}
		for _, h := range q.holders {
			g.bind(h)
		}
		facts.LanesTo = q.laneOffsets()
		g.fenceOff(q, "a reset")
		g.recordOn(q, d, facts)
	}
	return nil
}

func (g *Group) checkTarget(t Target) error {
	if err := g.checkQueue(t.Topic, t.Queue); err != nil {
		return err
	}
	if lo, hi := g.world.Queue(t.Topic, t.Queue).Range(); t.Offset < lo || t.Offset > hi {
		return fmt.Errorf("%w: %d, where queue %d of %s runs from %d to %d", ErrOutOfRange, t.Offset, t.Queue, t.Topic, lo, hi)
	}
	if at, ok := g.Position(t.Topic, t.Queue); t.Expect != nil && (!ok || at != *t.Expect) {
		return fmt.Errorf("%w: group %s is no longer at %d on queue %d of %s", ErrMoved, g.name, *t.Expect, t.Queue, t.Topic)
	}
	return nil
}

func (g *Group) resetByCommit(c *conn, by, topic string, id int, offset int64) error {
	// Given no stored offset, mqadmin asks for 0 whatever the queue still keeps.
	if g.checkQueue(topic, id) == nil {
		lo, _ := g.world.Queue(topic, id).Range()
		offset = max(offset, lo)
	}
	if q := g.find(topic, id); q != nil && q.decided() && q.position() == offset && q.laneOffsets() == nil {
		return nil
	}
	target := Target{Topic: topic, Queue: id, Offset: offset}
	if err := g.checkTarget(target); err != nil {
		return err
	}
	if !g.afford() {
		return ErrTooFast
	}
	return g.Reset([]Target{target}, by, fmt.Sprintf("an admin client at %s set the offset to %d", c.addr, offset))
}

// Delete removes the group's anchors and positions. Members that are still
// running start again as a new group would.
func (g *Group) Delete(by string) {
	for _, t := range g.sortedTopics() {
		for q := range t.known {
			if q.decided() {
				facts := q.moveFacts()
				d := decision.Decision{
					Kind: decision.Reset, Client: by, Policy: decision.ByOperator, Result: decision.Deleted,
					From: new(q.position()), Reason: "the group's offsets were deleted",
				}
				if from := q.unreadFrom(); from < facts.Max {
					d.Skipped = &decision.Range{From: from, To: facts.Max}
				}
				g.recordOn(q, d, facts)
			}
			q.offsets, q.served, q.cursors, q.fence = nil, nil, nil, nil
			q.undecided = undecided{held: true}
			g.saveNow(q)
			for _, h := range q.holders {
				g.lose(h)
			}
		}
		g.dropLanes(t, func(*lane) bool { return true })
		t.anchor, t.deleted = nil, g.world.Now()
		g.saveTopic(t)
	}
	if g.members == 0 {
		g.teams, g.varied = nil, false
		clear(g.broadcast)
		g.saveGroup()
	}
	for _, c := range g.connsWhere(func(c *conn) bool { return c.clustering() && c.refused == "" }) {
		g.subscribe(c.wants, c.name())
	}
	g.setTeams(g.teams)
}
