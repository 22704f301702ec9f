package groups

import (
	"math"
	"slices"

	"github.com/tidemarkmq/tidemark/core/internal/filter"
)

// reading is how a team, or a connection outside any team, reads one topic.
type reading struct {
	team    *team // nil outside any team
	filter  *filter.Filter
	lanes   []*lane
	standby bool // it is given nothing, as another team reads all of its lanes
	shared  bool // another team reads one of its lanes too
}

// arrange works out, after any change of teams or lanes, what each team reads.
func (g *Group) arrange() {
	before := make(map[*team]map[string]*reading, len(g.teams))
	for _, tm := range g.teams {
		before[tm], tm.readings = tm.readings, map[string]*reading{}
	}
	topics := g.sortedTopics()
	// The retry topic comes last, as it follows who reads the others.
	for _, retry := range []bool{false, true} {
		for _, t := range topics {
			if t.retry == retry {
				g.arrangeTopic(t, before)
			}
		}
	}
	g.version++
	g.out.wake = true
	for _, c := range g.connsWhere(func(c *conn) bool { return len(c.holders) > 0 }) {
		g.rebind(c)
	}
}

func (g *Group) arrangeTopic(t *topic, before map[*team]map[string]*reading) {
	var readings []*reading
	for _, tm := range g.teams {
		if f := tm.wants.filters[t.name]; f != nil {
			r := &reading{team: tm, filter: f, lanes: t.covered(g.lanesOf(tm.wants, t.name))}
			r.standby = slices.Contains(tm.standby, t.name)
			readings = append(readings, r)
		}
	}
	g.markLive(t, readings)
	if t.retry {
		for _, r := range readings {
			r.followSources()
		}
	} else {
		liftStandby(readings)
	}

	changed := false
	for _, l := range t.lanes {
		old := l.readers
		l.readers = nil
		for _, r := range readings {
			if !r.standby && r.has(l) {
				l.readers = append(l.readers, r)
			}
		}
		for _, r := range l.readers {
			r.shared = r.shared || len(l.readers) > 1
		}
		changed = changed || !slices.EqualFunc(old, l.readers, func(a, b *reading) bool { return a.team == b.team })
	}
	if changed {
		for q := range t.known {
			q.cursors = nil
		}
	}
	for _, r := range readings {
		// An unchanged reading keeps its identity, so that its holders have nothing to check.
		if old := before[r.team][t.name]; old != nil && !changed && old.standby == r.standby && slices.Equal(old.lanes, r.lanes) {
			r = old
		}
		r.team.readings[t.name] = r
	}
}

// covered gives t's lanes that a reader of wanted takes in: "all the rest" takes in every lane of its source.
func (t *topic) covered(wanted []lane) []*lane {
	keys := make(map[laneKey]bool, len(wanted))
	for _, l := range wanted {
		keys[l.laneKey] = true
	}
	var lanes []*lane
	for _, l := range t.lanes {
		if keys[l.laneKey] || keys[laneKey{Source: l.Source}] {
			lanes = append(lanes, l)
		}
	}
	return lanes
}

// has relies on a current reading's lanes being in their topic's order.
func (r *reading) has(l *lane) bool {
	_, found := slices.BinarySearchFunc(r.lanes, l.index, func(have *lane, index int) int { return have.index - index })
	return found
}

func (g *Group) markLive(t *topic, readings []*reading) {
	if len(readings) == 0 {
		return
	}
	for _, l := range t.lanes {
		if live := slices.ContainsFunc(readings, func(r *reading) bool { return r.has(l) }); live != l.Live {
			if l.Live = live; !live {
				l.Since = g.world.Now()
			}
			g.saveTopic(t)
		}
	}
}

// liftStandby lets a team read after all if nobody else reads one of its lanes.
func liftStandby(readings []*reading) {
	for _, r := range readings {
		r.standby = r.standby && !slices.ContainsFunc(r.lanes, func(l *lane) bool {
			return !slices.ContainsFunc(readings, func(other *reading) bool { return !other.standby && other.has(l) })
		})
	}
}

// followSources leaves a team only the retries of the topics that it reads.
func (r *reading) followSources() {
	read := slices.DeleteFunc(slices.Clone(r.lanes), func(l *lane) bool {
		source := r.team.readings[l.Source]
		return source != nil && source.standby
	})
	if r.standby = len(read) == 0; !r.standby {
		r.lanes = read
	}
}

// looseReading is for a connection that has no subscription to t by heartbeat: a
// pull consumer that assigns itself queues, a tool, or one that has just reconnected.
// f is the filter of its pulls, if it has pulled with one.
func (g *Group) looseReading(c *conn, t *topic, f *filter.Filter) *reading {
	r := &reading{}
	// Until its heartbeat, it must not move the members' lanes that its filter leaves out.
	unheard := c.wants == nil && slices.ContainsFunc(t.lanes, func(l *lane) bool { return !l.Implicit })
	if f != nil && (g.varied || unheard) {
		if r.lanes = t.covered(filterLanes("", f)); len(r.lanes) > 0 || unheard {
			return r
		}
	}
	for _, l := range t.lanes {
		manned := slices.ContainsFunc(l.readers, func(r *reading) bool { return len(r.team.members) > 0 })
		if (l.Live || len(t.lanes) == 1) && (!g.varied || !manned) {
			r.lanes = append(r.lanes, l)
		}
	}
	return r
}

// at gives the offset from which r reads lane l of q.
func (r *reading) at(q *queue, l *lane) int64 {
	if len(l.readers) > 1 && !r.standby {
		return max(q.offsets[l.index], q.cursors[r.team])
	}
	return q.offsets[l.index]
}

// span gives the lowest and highest of r's positions on q, or the group's if r has no lanes.
func (r *reading) span(q *queue) (lowest, highest int64) {
	lowest, highest = math.MaxInt64, unknown
	for _, l := range r.lanes {
		if l.index != dropped {
			at := r.at(q, l)
			lowest, highest = min(lowest, at), max(highest, at)
		}
	}
	if highest == unknown {
		return q.position(), q.position()
	}
	return lowest, highest
}
