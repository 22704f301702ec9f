package groups

import (
	"slices"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/consuming/position"
)

// hasLanes reports whether the group keeps positions for all of w already.
func (g *Group) hasLanes(w *Subscriptions) bool {
	return !slices.ContainsFunc(w.topics, func(name string) bool {
		return g.topics[name] == nil || len(g.topics[name].Missing(g.keysOf(w, name))) > 0
	})
}

// subscribe anchors c's topics, and gives a position to each lane that is new.
func (g *Group) subscribe(c *conn) {
	grown, covered := false, false
	for _, name := range c.subs.topics {
		t := g.anchored(name, c.seen.Sub(c.since))
		if implicit := t.Implicit(); !c.unstated && g.addLanes(t, g.keysOf(c.subs, name), c.since) {
			// Only a reader of "*" takes in the lanes of a member that has no team yet.
			grown, covered = true, covered || implicit || slices.ContainsFunc(t.Lanes(), func(l *position.Lane) bool { return l.All() && l.Live })
		}
	}
	if covered {
		g.arrange()
	} else if grown {
		g.arrangeSoon()
	}
}

// addLanes reports whether any of keys was new. The caller arranges.
func (g *Group) addLanes(t *topic, keys []position.Key, wanted time.Time) bool {
	if len(keys) > 0 {
		g.catchUp(t) // or a new lane would be said to have lost what went before it was wanted
	}
	beside := !t.Implicit() && !t.Retry()
	grown := len(t.Add(keys, wanted)) > 0
	if grown && beside {
		g.markMixed()
	}
	return grown
}

// asked gives the lanes of t that members want who have not been refused, whether or not they have a team yet.
func (g *Group) asked(t *topic) position.Reader {
	var keys []position.Key
	seen := map[string]bool{}
	for _, c := range g.conns {
		if c.clustering() && c.refused == "" && c.subs.filters[t.Name()] != nil && !seen[c.subs.key] {
			keys, seen[c.subs.key] = append(keys, g.keysOf(c.subs, t.Name())...), true
		}
	}
	return t.Reader(keys)
}

// forgetUnadmitted drops the lanes and anchors that only refused members asked for.
func (g *Group) forgetUnadmitted() {
	for _, t := range g.sortedTopics() {
		asked := g.asked(t)
		if t.DropUnused(func(l *position.Lane) bool { return !asked.Has(l) }) {
			g.arrange()
		} else if lanes := t.Lanes(); len(lanes) > 0 && asked.Len() == 0 && len(t.queues) == 0 && !t.HasStarted() &&
			!slices.ContainsFunc(lanes, func(l *position.Lane) bool { return !l.Unused() }) {
			g.dropTopic(t)
		}
	}
}
