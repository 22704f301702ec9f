package groups

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tidemarkmq/tidemark/core/internal/consuming/position"
	"github.com/tidemarkmq/tidemark/internal/decision"
)

// Target is where a reset puts the group on one queue.
type Target struct {
	Topic  string
	Queue  int
	Offset int64
	// Lanes, if set, gives other offsets for some lanes, as MoveFacts does. One that the topic no longer has comes back.
	Lanes map[string]int64
	// Skip is true if it only passes over messages. What POP has finished or has in flight beyond them then stays so.
	Skip bool
}

// Reset moves the group to all of targets, or to none. by says who asked, and reason why.
func (g *Group) Reset(targets []Target, by, reason string) error {
	var positions, broadcasts []Target
	for _, t := range targets {
		if err := g.checkTarget(t); err != nil {
			return err
		} else if g.broadcasts(t.Topic) {
			broadcasts = append(broadcasts, t)
		} else {
			positions = append(positions, t)
		}
	}
	members := g.broadcasters()
	if err := g.checkBroadcast(members, broadcasts); err != nil {
		return err
	}
	d := decision.Decision{Kind: decision.Reset, Client: by, Policy: decision.ByOperator, Result: decision.Moved, Reason: reason}
	for _, t := range broadcasts {
		g.resetBroadcast(members, t, d)
	}
	restored := map[string][]*position.Lane{}
	for _, t := range positions {
		q, err := g.locate(t.Topic, t.Queue, 0)
		if err != nil {
			return err
		}
		if lanes := q.topic.Restore(t.Lanes); len(lanes) > 0 {
			restored[t.Topic] = append(restored[t.Topic], lanes...)
			g.arrange()
		}
		q.Reset(t.Offset, t.Lanes, restored[t.Topic], d)
		if t.Skip {
			q.topic.pop.Find(t.Queue).Skipped()
		}
		q.opening = opening{}
		g.version, g.out.wake = g.version+1, true
		g.markAllStale(q)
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
	return nil
}

func (g *Group) resetByCommit(c *conn, by, topic string, id int, offset int64) error {
	// Given no stored offset, mqadmin asks for 0 whatever the queue still keeps.
	if g.checkQueue(topic, id) == nil {
		lo, _ := g.world.Queue(topic, id).Range()
		offset = max(offset, lo)
	}
	target := Target{Topic: topic, Queue: id, Offset: offset}
	if q := g.find(topic, id); q != nil && q.Started() && offset <= q.Position() {
		// A rewind moves nothing forward.
		target.Lanes = q.Apart()
		ahead := offset < q.Position()
		maps.DeleteFunc(target.Lanes, func(_ string, at int64) bool {
			ahead = ahead || at > offset
			return at >= offset
		})
		if !ahead {
			return nil
		}
	}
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
		t.Delete(deletion(by, cmp.Or(by, "an operator")+" deleted the group's offsets"), false)
		for _, q := range t.queues {
			if q != nil {
				q.opening = opening{}
			}
		}
		for qr := range t.readers {
			g.markStale(qr)
			delete(qr.conn.pulled, t)
		}
		t.pulled, t.assignments, t.teams = nil, nil, nil
	}
	if g.members == 0 {
		g.teams, g.everMixed = nil, false
		clear(g.broadcast)
		for _, c := range g.connsWhere(func(c *conn) bool { return c.subs != nil }) {
			g.noteBroadcast(c.subs)
		}
		g.saveGroup()
	}
	for _, c := range g.connsWhere(func(c *conn) bool { return c.clustering() && c.refused == "" }) {
		c.since = c.seen
		for _, name := range c.subs.topics {
			g.anchored(name, 0)
		}
		g.subscribe(c)
	}
	g.setTeams(g.teams)
}

func deletion(by, reason string) decision.Decision {
	return decision.Decision{Kind: decision.Reset, Client: by, Policy: decision.ByOperator, Result: decision.Deleted, Reason: reason}
}

// Forget gives up the positions of a lane that nobody wants, or of a whole topic if lane is empty.
func (g *Group) Forget(topic, lane, by, reason string) error {
	t := g.topics[topic]
	if t == nil || t.Anchor() == nil {
		return fmt.Errorf("%w: group %s has none on %s", ErrNoLane, g.name, topic)
	}
	asked := g.asked(t)
	wanted := func(l *position.Lane) bool {
		return asked.Has(l) || slices.ContainsFunc(t.assignments, func(r *assignment) bool { return r.Has(l) })
	}
	at := slices.IndexFunc(t.Lanes(), func(l *position.Lane) bool { return l.String() == lane })
	whole := lane == "" || len(t.Lanes()) == 1
	switch subscribed := slices.ContainsFunc(g.teams, func(tm *team) bool { return tm.subs.filters[topic] != nil }); {
	case lane != "" && at < 0:
		return fmt.Errorf("%w: group %s has none for %.200s of %s", ErrNoLane, g.name, lane, topic)
	case whole && (subscribed || slices.ContainsFunc(t.Lanes(), wanted)):
		return fmt.Errorf("%w: group %s still reads %s", ErrWanted, g.name, topic)
	case whole:
		t.Delete(deletion(by, reason), true)
		g.dropTopic(t)
	case wanted(t.Lanes()[at]):
		return fmt.Errorf("%w: group %s still reads %.200s of %s", ErrWanted, g.name, lane, topic)
	default:
		t.Forget(t.Lanes()[at], deletion(by, reason))
	}
	g.arrange()
	return nil
}
