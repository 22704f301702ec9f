package groups

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/consuming/position"
	"github.com/tidemarkmq/tidemark/internal/decision"
	"github.com/tidemarkmq/tidemark/pluginapi"
)

// MergeCall asks the policy how members that disagree should read. Answer it with Merged.
type MergeCall struct {
	Facts  pluginapi.MergeFacts
	joined map[string]uint64 // each member's number when it was asked
}

type merging struct {
	stale    bool // the members have changed since the policy was last asked
	inFlight bool
	restAt   time.Time       // no call before this
	plan     *pluginapi.Plan // the policy's; nil while the members agree
	gist     string          // of the last plan that was recorded
}

func (c *conn) key() string { return strconv.FormatUint(uint64(c.id), 10) }

func (g *Group) agrees() bool { return len(g.kinds) <= 1 && len(g.ids) == g.members }

// replan follows a change of members. A group that agrees needs no policy.
func (g *Group) replan() {
	if !g.agrees() {
		g.merging.stale = true
		g.regroup()
		return
	}
	disputed := g.merging.plan != nil
	g.merging.stale, g.merging.plan, g.merging.gist = false, nil, ""
	if g.members == 0 {
		g.dropEmptyTeams()
		return
	}
	if !disputed && len(g.teams) == 1 && len(g.teams[0].members) == g.members {
		return
	}
	members := g.connsWhere((*conn).clustering)
	subs := members[0].subs
	sole := g.team(subs.key)
	if disputed || sole == nil && len(g.teams) > 0 {
		g.book.Record(decision.Decision{
			Kind: decision.Merge, Policy: decision.ByCore, Result: decision.Planned,
			Reason: fmt.Sprintf("the members agree, and read as one team: %s", subs),
		}, map[string]any{"subscriptions": subs.subscriptions()})
	}
	if sole == nil {
		sole = newTeam(subs)
	}
	sole.standby = nil
	for _, c := range members {
		c.refused = ""
		g.place(c, sole)
	}
	g.setTeams([]*team{sole})
}

// dropEmptyTeams needs no policy either, so a team that stood by takes over even while the plugin is down.
func (g *Group) dropEmptyTeams() {
	left := slices.DeleteFunc(slices.Clone(g.teams), func(t *team) bool { return len(t.members) == 0 })
	if len(left) == 0 && len(g.teams) > 0 {
		left = g.teams[:1]
	}
	if len(left) < len(g.teams) {
		g.setTeams(left)
	}
}

func (g *Group) setTeams(teams []*team) {
	if !slices.Equal(g.teams, teams) {
		g.saveGroup()
	}
	g.teams = teams
	for _, t := range teams {
		for _, name := range t.subs.topics {
			g.anchored(name, 0)
		}
	}
	g.arrange()
}

func (g *Group) askMerge() {
	m := &g.merging
	if !m.stale || m.inFlight || g.gathering.due {
		return
	}
	now := g.world.Now()
	if now.Before(m.restAt) {
		g.wakeBy(m.restAt)
		return
	}
	call := &MergeCall{Facts: pluginapi.MergeFacts{Now: now, Group: g.name, Current: g.plan()}, joined: map[string]uint64{}}
	for _, c := range g.connsWhere((*conn).clustering) {
		call.Facts.Members = append(call.Facts.Members, pluginapi.Member{Key: c.key(), Client: c.client, Subscriptions: c.subs.subscriptions()})
		call.joined[c.key()] = c.joined
	}
	m.stale, m.inFlight = false, true
	g.out.calls = append(g.out.calls, call)
}

// plan describes what is in force.
func (g *Group) plan() pluginapi.Plan {
	var plan pluginapi.Plan
	if p := g.merging.plan; p != nil {
		plan = pluginapi.Plan{Conflicts: p.Conflicts, Reason: p.Reason, Warning: p.Warning}
	}
	members := map[*team][]string{}
	for _, c := range g.connsWhere((*conn).clustering) {
		if members[c.team] = append(members[c.team], c.key()); c.refused != "" {
			plan.Refused = append(plan.Refused, pluginapi.Refusal{Member: c.key(), Reason: c.refused})
		}
	}
	for _, t := range g.teams {
		if len(members[t]) > 0 {
			plan.Teams = append(plan.Teams, pluginapi.Team{Subscriptions: t.subs.subscriptions(), Standby: t.standby, Members: members[t]})
		}
	}
	return plan
}

// Merged takes the policy's answer to call, or its failure, in which case the plan
// in force stays. It returns why a plan that the policy gave cannot be carried out.
func (g *Group) Merged(call *MergeCall, policy string, plan pluginapi.Plan, failure error) error {
	m := &g.merging
	m.inFlight, g.out.wake = false, true
	if g.agrees() {
		return nil
	}
	var err error
	if failure == nil {
		err = g.enact(call, policy, plan)
	}
	if failure != nil || err != nil {
		m.stale, m.restAt = true, g.world.Now().Add(retryDelay)
	}
	g.askMerge()
	return err
}

// enact puts plan in force for the members that have not changed since call was made.
func (g *Group) enact(call *MergeCall, policy string, plan pluginapi.Plan) error {
	teams, current, planned := make([]*team, len(plan.Teams)), map[string]*team{}, map[*team]bool{}
	for _, t := range g.teams {
		current[t.subs.key] = t
	}
	for i, entry := range plan.Teams {
		subs, err := parseSubscriptions(entry.Subscriptions)
		if err == nil && (g.kinds[subs.key] == 0 && current[subs.key] == nil || !g.hasLanes(subs)) {
			err = g.roomForLanes(subs)
		}
		if err != nil {
			return fmt.Errorf("policy %s: team %d: %w", policy, i+1, err)
		}
		if teams[i] = current[subs.key]; teams[i] == nil {
			teams[i] = newTeam(subs)
		}
		planned[teams[i]] = true
	}
	if gist := gistOf(policy, plan, teams); gist != g.merging.gist {
		if !g.afford() {
			return ErrTooFast
		}
		g.merging.gist = gist
		g.book.Record(decision.Decision{
			Kind: decision.Merge, Policy: policy, Result: decision.Planned,
			Reason: plan.Reason, Warning: plan.Warning, Plan: position.Marshal(plan),
		}, call.Facts)
	}
	g.merging.plan = &plan

	teamOf, refusals := map[string]*team{}, map[string]string{}
	for i, entry := range plan.Teams {
		teams[i].standby = entry.Standby
		for _, key := range entry.Members {
			teamOf[key] = teams[i]
		}
	}
	for _, r := range plan.Refused {
		refusals[r.Member] = r.Reason
	}
	for _, c := range g.connsWhere((*conn).clustering) {
		if call.joined[c.key()] != c.joined {
			if !planned[c.team] {
				g.place(c, nil)
			}
			continue
		}
		if reason := refusals[c.key()]; reason != c.refused {
			c.refused = reason
			g.out.notify = append(g.out.notify, c.id)
		}
		g.place(c, teamOf[c.key()])
	}
	g.setTeams(slices.DeleteFunc(teams, func(t *team) bool { return len(t.members) == 0 }))
	if len(plan.Refused) > 0 {
		g.forgetUnadmitted()
	}
	return nil
}

// gistOf leaves out who is in which team, so that one more member of a known kind is no new decision.
func gistOf(policy string, plan pluginapi.Plan, teams []*team) string {
	var parts []string
	for i, t := range teams {
		parts = append(parts, fmt.Sprint(t.subs.key, plan.Teams[i].Standby))
	}
	for _, r := range plan.Refused {
		parts = append(parts, r.Member)
	}
	for _, c := range plan.Conflicts {
		parts = append(parts, c.Topic+c.Problem)
	}
	slices.Sort(parts)
	return fmt.Sprint(policy, parts)
}
