package groups

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidemarkmq/tidemark/internal/decision"
)

// dormant reports whether the group once subscribed to t, and no longer does.
func (g *Group) dormant(t *topic) bool {
	return len(g.teams) > 0 && slices.ContainsFunc(t.lanes, func(l *lane) bool { return !l.Implicit }) &&
		!slices.ContainsFunc(g.teams, func(tm *team) bool { return tm.wants.filters[t.name] != nil })
}

// Forget drops the positions of a dormant lane, or of a whole dormant topic if name is empty.
func (g *Group) Forget(topic, name, by, reason string) error {
	t := g.topics[topic]
	gone := func(l *lane) bool { return name == "" || l.String() == name }
	if t == nil || t.anchor == nil || name != "" && !slices.ContainsFunc(t.lanes, gone) {
		return fmt.Errorf("%w: group %s has none for that on %s", ErrNoLane, g.name, topic)
	}
	if !g.dormant(t) && slices.ContainsFunc(t.lanes, func(l *lane) bool { return gone(l) && l.Live }) {
		return fmt.Errorf("%w: group %s still reads that of %s", ErrWanted, g.name, topic)
	}
	for q := range t.started {
		facts := q.moveFacts()
		facts.Lanes = map[string]int64{}
		d := decision.Decision{
			Kind: decision.Reset, Client: by, Policy: decision.ByOperator, Result: decision.Deleted, From: new(q.position()), Reason: reason,
		}
		if slices.ContainsFunc(t.lanes, func(l *lane) bool { return !gone(l) }) {
			facts.Forgot, d.To = name, d.From
		}
		from, lanes := facts.Max, map[string]decision.Range{}
		for i, l := range t.lanes {
			if facts.Lanes[l.String()] = q.offsets[i]; gone(l) && q.offsets[i] < facts.Max {
				from, lanes[l.String()] = min(from, q.offsets[i]), decision.Range{From: q.offsets[i], To: facts.Max}
			}
		}
		if from < facts.Max {
			d.Skipped, d.SkippedLanes = &decision.Range{From: from, To: facts.Max}, lanes
		}
		g.recordOn(q, d, facts)
	}
	if slices.ContainsFunc(t.lanes, func(l *lane) bool { return !gone(l) }) {
		g.dropLanes(t, gone)
	} else {
		g.dropTopic(t)
		g.urge()
	}
	g.arrange()
	return nil
}

// restoreLanes brings back, dormant, the named lanes that t no longer has.
func (g *Group) restoreLanes(t *topic, named map[string]int64) {
	var lanes []lane
	for _, name := range slices.Sorted(maps.Keys(named)) {
		l := lane{Since: g.world.Now()}
		if t.retry {
			l.Source, name, _ = strings.Cut(name, ": ")
		}
		if tag, ok := strings.CutPrefix(name, "tag "); ok {
			l.Tag = tag
		} else if sql, ok := strings.CutPrefix(name, "sql "); ok {
			l.SQL = sql
		}
		if l.compile() == nil {
			lanes = append(lanes, l)
		}
	}
	if lanes = t.missing(lanes); len(lanes) > 0 {
		g.addLanes(t, lanes, "")
		g.arrange()
	}
}
