package maxoffset

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidemarkmq/tidemark/pluginapi"
)

// Cover gives every member what it asked for. Members with the same
// subscriptions form a team, which shares out all the queues of its topics.
// Where one team's filter covers another's, the wider team reads and the other
// stands by; on a tie the older team reads. Teams that do not cover one another all read.
func Cover(f pluginapi.MergeFacts) pluginapi.Plan {
	members, refused := newestConnections(f.Members)
	plan := pluginapi.Plan{Teams: formTeams(members, f.Current), Refused: refused, Conflicts: Conflicts(f)}

	var standbys, overlaps []string
	for _, topic := range byTopic(plan.Teams) {
		if topic.name == f.RetryTopic() {
			continue
		}
		var readers []pluginapi.Subscription
		takers := byPart(topic.wants)
		for _, w := range topic.wants {
			if covered(w, takers[part{}]) || covered(w, takers[partsOf(w)[0]]) {
				plan.Teams[w.team].Standby = append(plan.Teams[w.team].Standby, topic.name)
			} else {
				readers = append(readers, w.Subscription)
			}
		}
		if len(readers) < len(topic.wants) {
			standbys = append(standbys, topic.name)
		}
		if mayOverlap(readers) {
			overlaps = append(overlaps, topic.name)
		}
	}

	var reasons []string
	if len(plan.Teams) > 1 {
		reasons = append(reasons, fmt.Sprintf("the members subscribe in %d different ways, so each kind shares out its topics' queues among itself and no wanted message is skipped", len(plan.Teams)))
	}
	if len(standbys) > 0 {
		reasons = append(reasons, "on "+list(standbys)+", members stand by while others that take all of their messages read")
	}
	plan.Reason = reason(reasons, len(refused) > 0)
	if len(overlaps) > 0 {
		plan.Warning = "on " + list(overlaps) + ", a message that matches more than one filter is delivered once for each, or by POP to only one"
	}
	return plan
}

// Strict admits only the members that subscribe as those already there do, and refuses the rest by name.
func Strict(f pluginapi.MergeFacts) pluginapi.Plan {
	members, refused := newestConnections(f.Members)
	teams := formTeams(members, f.Current)
	plan := pluginapi.Plan{Teams: teams[:min(len(teams), 1)], Refused: refused, Conflicts: Conflicts(f)}
	if len(teams) <= 1 {
		plan.Reason = reason(nil, len(refused) > 0)
		return plan
	}
	rule, ruleKey := describe(teams[0].Subscriptions, f), pluginapi.SubscriptionsKey(teams[0].Subscriptions)
	for _, m := range members {
		if pluginapi.SubscriptionsKey(m.Subscriptions) != ruleKey {
			plan.Refused = append(plan.Refused, pluginapi.Refusal{
				Member: m.Key,
				Reason: fmt.Sprintf("client %s subscribes to %s, but the members already there subscribe to %s", quote(m.Client.ID), describe(m.Subscriptions, f), rule),
			})
		}
	}
	plan.Reason = reason([]string{`merge = "strict" admits only members that subscribe as those already there do, to ` + rule}, len(refused) > 0)
	plan.Warning = "refused members get no messages, and what only they want goes unread while they are refused"
	return plan
}

func reason(parts []string, sharedID bool) string {
	if sharedID {
		parts = append(parts, "where connections share a client id, only the newest reads")
	}
	if len(parts) == 0 {
		return "the members agree, so they share out the queues as usual"
	}
	return strings.Join(parts, "; ")
}

// newestConnections refuses all but the last connection of each client id.
// Clients deal queues by id, so two with one id would read the same queues and leave others unread.
func newestConnections(all []pluginapi.Member) (kept []pluginapi.Member, refused []pluginapi.Refusal) {
	newest := make(map[string]int, len(all))
	for i, m := range all {
		newest[m.Client.ID] = i
	}
	for i, m := range all {
		if m.Client.ID == "" || newest[m.Client.ID] == i {
			kept = append(kept, m)
			continue
		}
		refused = append(refused, pluginapi.Refusal{Member: m.Key, Reason: "a newer connection has the same client id, " + quote(m.Client.ID)})
	}
	return kept, refused
}

// formTeams lists teams from the oldest. A team of the plan in force keeps its
// rank whichever of its members leave, so that a restart hands nothing over.
func formTeams(members []pluginapi.Member, current pluginapi.Plan) []pluginapi.Team {
	var teams []pluginapi.Team
	index := map[string]int{}
	find := func(subscriptions []pluginapi.Subscription) *pluginapi.Team {
		key := pluginapi.SubscriptionsKey(subscriptions)
		i, ok := index[key]
		if !ok {
			i, index[key] = len(teams), len(teams)
			teams = append(teams, pluginapi.Team{Subscriptions: subscriptions})
		}
		return &teams[i]
	}
	for _, t := range current.Teams {
		if len(t.Members) > 0 {
			find(t.Subscriptions)
		}
	}
	for _, m := range members {
		t := find(m.Subscriptions)
		t.Members = append(t.Members, m.Key)
	}
	return slices.DeleteFunc(teams, func(t pluginapi.Team) bool { return len(t.Members) == 0 })
}

// want is one team's subscription to one topic.
type want struct {
	pluginapi.Subscription
	team int
}

type topicWants struct {
	name  string
	wants []want // from the oldest team
}

// byTopic is sorted by name.
func byTopic(teams []pluginapi.Team) []topicWants {
	wants := map[string][]want{}
	for i, t := range teams {
		for _, s := range t.Subscriptions {
			wants[s.Topic] = append(wants[s.Topic], want{s, i})
		}
	}
	topics := make([]topicWants, 0, len(wants))
	for name, w := range wants {
		topics = append(topics, topicWants{name, w})
	}
	slices.SortFunc(topics, func(a, b topicWants) int { return strings.Compare(a.name, b.name) })
	return topics
}

// part is a tag, an SQL92 expression, or with neither, "*". Only "*", or a filter that has all of another's parts, can cover that.
type part struct{ tag, sql string }

func partsOf(w want) []part {
	parts := make([]part, max(len(w.Tags), 1))
	parts[0].sql = w.SQL
	for i, tag := range w.Tags {
		parts[i].tag = tag
	}
	return parts
}

func byPart(wants []want) map[part][]want {
	takers := map[part][]want{}
	for _, w := range wants {
		for _, p := range partsOf(w) {
			takers[p] = append(takers[p], w)
		}
	}
	return takers
}

// covered is a strict order, so whoever covers w either reads or is covered by a reader.
func covered(w want, all []want) bool {
	return slices.ContainsFunc(all, func(other want) bool {
		return other.team != w.team && other.Covers(w.Subscription) && (other.team < w.team || !w.Covers(other.Subscription))
	})
}

// mayOverlap reports whether one message can match two of the readers' filters.
func mayOverlap(readers []pluginapi.Subscription) bool {
	seen := map[string]bool{}
	for _, s := range readers {
		if s.SQL != "" && len(readers) > 1 {
			return true
		}
		for _, tag := range s.Tags {
			if seen[tag] {
				return true
			}
			seen[tag] = true
		}
	}
	return false
}
