package groups

import (
	"slices"

	"github.com/tidemarkmq/tidemark/core/internal/consuming/filter"
	"github.com/tidemarkmq/tidemark/core/internal/consuming/position"
)

// assignment is how a team, or pulls that carry a filter of their own, read one topic.
type assignment struct {
	position.Reader
	team    *team          // nil outside any team
	filter  *filter.Filter // nil for a connection that has not shown one yet
	standby bool           // it is given nothing, as another team reads all of its lanes
	shared  bool           // it was made while another party read one of its lanes too
	pending []*position.Lane
}

// orderlyParty is all the teams that lock queues. They take turns, so each goes on where the last has stopped.
const orderlyParty = "orderly"

// waits reports whether the policy has yet to say where one of the lanes that r names starts.
func (r *assignment) waits() bool {
	return slices.ContainsFunc(r.pending, func(l *position.Lane) bool { return !l.Pending.IsZero() && l.Exists() })
}

// keysOf names the lanes that w wants of a topic. A retry keeps the topic
// and tag that it first had, so it is read by whoever reads those.
func (g *Group) keysOf(w *Subscriptions, name string) (keys []position.Key) {
	if name != g.retryTopic() {
		return position.Keys("", w.filters[name])
	}
	for _, source := range w.topics {
		if source != name {
			keys = append(keys, position.Keys(source, w.filters[source])...)
		}
	}
	if keys == nil {
		return position.Keys("", nil)
	}
	return keys
}

// arrange works out, after any change of teams, filters or lanes, what each reads.
func (g *Group) arrange() {
	before := make(map[*team]map[string]*assignment, len(g.teams))
	for _, tm := range g.teams {
		before[tm], tm.assignments = tm.assignments, map[string]*assignment{}
	}
	g.gathering.filters, g.gathering.unarranged = 0, false
	topics := g.sortedTopics()
	// The retry topic comes last, as it follows who reads the others.
	for _, retry := range []bool{false, true} {
		for _, t := range topics {
			if t.Retry() == retry && t.Anchor() != nil {
				g.arrangeTopic(t, before)
			}
		}
	}
	g.version++
	g.out.wake = true
	for _, c := range g.connsWhere(func(c *conn) bool { return len(c.readers) > 0 }) {
		g.rebind(c)
	}
	g.askFilters()
}

func (g *Group) arrangeTopic(t *topic, before map[*team]map[string]*assignment) {
	name := t.Name()
	var assignments []*assignment
	var keys [][]position.Key
	for _, tm := range g.teams {
		if f := tm.subs.filters[name]; f != nil && tm.reads(t, f) {
			assignments = append(assignments, &assignment{team: tm, filter: f, standby: slices.Contains(tm.standby, name)})
			keys = append(keys, g.keysOf(tm.subs, name))
		}
	}
	teams := len(assignments)
	for _, p := range t.pulled {
		assignments, keys = append(assignments, &assignment{filter: p.filter}), append(keys, position.Keys("", p.filter))
	}
	g.addLanes(t, slices.Concat(keys...), g.world.Now())

	readers := make([]*position.Reader, len(assignments))
	for i, r := range assignments {
		r.Reader, readers[i] = t.Reader(keys[i]), &r.Reader
		for l := range r.Lanes {
			if !l.Pending.IsZero() && (l.All() || !r.filter.All()) {
				r.pending = append(r.pending, l)
			}
		}
		if r.Loose = r.team == nil; r.Len() < len(t.Lanes()) && !t.Retry() {
			g.markMixed()
		}
	}
	g.noteReturn(t, t.Want(readers, len(g.teams) > 0))
	g.divide(t, assignments[:teams])
	changed := t.Arrange(readers)

	// An unchanged assignment keeps its identity, so that its queue readers have nothing to check.
	keep := func(old, r *assignment) *assignment {
		if r.shared = r.Shared(); old != nil && !changed && old.standby == r.standby && old.Equal(&r.Reader) {
			return old
		}
		return r
	}
	for i, r := range assignments {
		if i >= teams {
			assignments[i] = keep(t.pulled[i-teams].assignment, r)
			t.pulled[i-teams].assignment = assignments[i]
			continue
		}
		old := before[r.team][name]
		assignments[i] = keep(old, r)
		if r.team.assignments[name] = assignments[i]; old != nil && old.standby && !r.standby && g.orderly(r.team) {
			g.tell(r.team) // it was refused the locks that it may now have
		}
	}
	t.assignments, t.teams = assignments, nil
	g.gathering.filters = max(g.gathering.filters, len(assignments))
}

// divide settles which of the teams' assignments stand by, and the party of each that does not.
func (g *Group) divide(t *topic, assignments []*assignment) {
	read := map[*position.Lane]bool{}
	for _, r := range assignments {
		r.mark(read)
	}
	// The widest come first, since one that need not stand by may cover the others.
	for _, r := range slices.SortedStableFunc(slices.Values(assignments), func(a, b *assignment) int { return b.Len() - a.Len() }) {
		if t.Retry() {
			r.followSources()
		} else if r.standby {
			r.standby = r.covered(read)
			r.mark(read)
		}
		switch {
		case r.standby:
		case g.orderly(r.team) && !t.Retry():
			r.Party = orderlyParty
		default:
			r.Party = r.team.subs.key
		}
	}
}

// mark notes r's lanes as read, unless it stands by.
func (r *assignment) mark(read map[*position.Lane]bool) {
	for l := range r.Lanes {
		read[l] = read[l] || !r.standby
	}
}

// covered reports whether each of r's lanes has a team that reads it. If not, r need not stand by, whatever the plan says.
func (r *assignment) covered(read map[*position.Lane]bool) bool {
	for l := range r.Lanes {
		if !read[l] {
			return false
		}
	}
	return true
}

// followSources leaves a team only the retries of the topics that it reads.
func (r *assignment) followSources() {
	read := r.Part(func(l *position.Lane) bool {
		source := r.team.assignments[l.Source]
		return source == nil || !source.standby
	})
	if r.standby = read.Len() == 0; !r.standby {
		r.Reader = read
	}
}

// selection is for r's read of t. Among several teams, each passes over the retries that another has failed.
func (g *Group) selection(t *topic, r *assignment, from int64, replay bool) position.Selection {
	s := position.Selection{Filter: r.filter, From: from, Replay: replay}
	if !t.Retry() || r.team == nil || len(g.teams) < 2 {
		return s
	}
	if t.teams == nil {
		t.teams = position.Teams{}
		for _, a := range t.assignments {
			if a.team != nil && !a.standby {
				t.teams.Add(a.team.subs.key, &a.Reader)
			}
		}
	}
	s.Teams, s.Team = t.teams, r.team.subs.key
	return s
}
