package groups

import "time"

// Each change of teams costs as much as the group is large: it is arranged, stored and put to the policy whole, and all its held pulls
// look again. So once a large group has dealt with a change, the next ones gather for a time that grows with it, and share that cost.
// Meanwhile a team that has emptied keeps its lanes, as it does after a restart, and a new kind of member waits for its plan.
const (
	filtersAtOnce = 16
	filterPace    = time.Millisecond // for each filter beyond those; members count as for tellTeams
)

type gathering struct {
	since      time.Time // when changes were last dealt with
	filters    int       // the most that a topic was read with, when the group was last arranged
	due        bool      // some have gathered
	unarranged bool      // and not only of the members
}

// gathers reports whether a change must wait for a later Tick.
func (g *Group) gathers(now time.Time) bool {
	w := &g.gathering
	pause := max(time.Duration(max(w.filters, len(g.kinds))-filtersAtOnce)*filterPace, time.Duration(g.members-toldAtOnce)*tellPace)
	return now.Sub(w.since).Abs() < pause
}

// regroup follows up the changes so far, now or with the next ones.
func (g *Group) regroup() {
	w, now := &g.gathering, g.world.Now()
	if w.due = g.gathers(now); w.due {
		return
	}
	w.since = now
	if g.dropEmptyTeams(); w.unarranged {
		g.arrange()
	}
	g.askMerge()
}

// arrangeSoon is for a change that leaves every reader's lanes as they are.
func (g *Group) arrangeSoon() {
	if w := &g.gathering; g.gathers(g.world.Now()) {
		w.due, w.unarranged = true, true
	} else {
		g.arrange()
	}
}

// dropFilters follows the loss of filters that only pulls had named. No regroup comes with that, so it begins the pause itself.
func (g *Group) dropFilters() {
	if g.arrangeSoon(); !g.gathering.due {
		g.gathering.since = g.world.Now()
	}
}
