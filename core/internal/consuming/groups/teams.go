package groups

import (
	"maps"
	"slices"
	"time"
)

type team struct {
	subs        *Subscriptions
	standby     []string // topics, as the plan gave them
	members     map[ConnID]*conn
	assignments map[string]*assignment // by topic
	lists       map[*conn][]string     // the member list that each is told, or nil if they must be made again
	changed     bool                   // the members have not been told yet
}

func newTeam(w *Subscriptions) *team {
	return &team{subs: w, members: map[ConnID]*conn{}}
}

func (g *Group) team(key string) *team {
	for _, t := range g.teams {
		if t.subs.key == key {
			return t
		}
	}
	return nil
}

// teamOf gives the team that c reads with, or nil. In a group that has always
// agreed, a connection need not wait for its next heartbeat.
func (g *Group) teamOf(c *conn) *team {
	if c.subs == nil && !g.everMixed && len(g.teams) == 1 {
		return g.teams[0]
	}
	return c.team
}

// Team names the team that p belongs to, if the group has several. A message
// that it fails carries the name, and so goes back to that team.
func (g *Group) Team(p *Caller) string {
	if c := g.conns[p.Conn]; c != nil && c.team != nil && len(g.teams) > 1 {
		return c.team.subs.key
	}
	return ""
}

// sorted lists the members in the order that they joined.
func (t *team) sorted() []*conn { return slices.SortedFunc(maps.Values(t.members), byJoining) }

// pulling leaves out those that only receive.
func (t *team) pulling() []*conn {
	return slices.DeleteFunc(t.sorted(), func(c *conn) bool { return c.pops })
}

// listFor gives the member list that c is told. Members that state no filter are told only of those
// whose pulls have not shown another. A connection that is no member is told of the oldest's.
func (t *team) listFor(c *conn) []string {
	if t.lists == nil {
		t.lists = map[*conn][]string{}
		for _, part := range splitByPulls(t.pulling()) {
			alike := part.members
			ids := make([]string, len(alike))
			for i, m := range alike {
				ids[i] = m.client.ID
			}
			slices.Sort(ids)
			ids = slices.Compact(ids) // clients leave unread the share of an id that stands twice
			for _, m := range alike {
				t.lists[m] = ids
			}
			if t.lists[nil] == nil {
				t.lists[nil] = ids
			}
		}
	}
	return t.lists[c]
}

// place moves c to t, or to no team if t is nil.
func (g *Group) place(c *conn, t *team) {
	if c.team == t {
		return
	}
	if c.team != nil {
		delete(c.team.members, c.id)
		g.tell(c.team)
	}
	if c.team = t; t != nil {
		t.members[c.id], c.placed = c, g.world.Now()
		g.tell(t)
	}
}

// tell has t's members rebalance at the next Tick, once for any number of changes.
func (g *Group) tell(t *team) { t.lists, t.changed, g.out.teamChanged = nil, true, true }

// Once teams have been told, changes gather for tellPace for each member beyond toldAtOnce. Everyone who is
// told asks for the whole list, so telling a large group of each few newcomers would swamp the broker.
const (
	toldAtOnce = 100
	tellPace   = 250 * time.Microsecond
)

func (g *Group) tellTeams(now time.Time) {
	if !g.out.teamChanged || now.Sub(g.out.toldAt).Abs() < time.Duration(g.members-toldAtOnce)*tellPace {
		return
	}
	g.out.teamChanged, g.out.toldAt = false, now
	for _, t := range g.teams {
		if t.changed {
			t.changed = false
			g.out.notify = append(g.out.notify, slices.Sorted(maps.Keys(t.members))...)
		}
	}
}
