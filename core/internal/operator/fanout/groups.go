package fanout

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/pattern"
	"github.com/tidemarkmq/tidemark/pluginapi"
)

// states are in the order of how much they need an operator.
var states = []string{adminapi.Stopped, adminapi.Running, adminapi.Starved, adminapi.Waiting, adminapi.Failing}

// add counts another broker's part of a group in. Members report to each broker, so they are not summed.
func add(sum *adminapi.GroupSummary, part adminapi.GroupSummary) {
	sum.Lag, sum.InFlight, sum.Members = sum.Lag+part.Lag, sum.InFlight+part.InFlight, max(sum.Members, part.Members)
	if slices.Index(states, part.State) > slices.Index(states, sum.State) {
		sum.State = part.State
	}
	sum.Topics = unite(sum.Topics, part.Topics)
	sum.DormantTopics = slices.DeleteFunc(unite(sum.DormantTopics, part.DormantTopics), func(name string) bool { return slices.Contains(sum.Topics, name) })
}

func unite(names, more []string) []string {
	names = append(names, more...)
	slices.Sort(names)
	return slices.Compact(names)
}

// Groups lists the groups of all brokers that a name or a pattern selects, each with its whole lag.
func (s *Service) Groups(ctx context.Context, filter string) adminapi.Groups {
	answers, missed := s.askEveryone(ctx, request{Verb: listGroups})
	sums := map[string]*adminapi.GroupSummary{}
	for _, a := range answers {
		if a.Refusal != nil {
			missed = append(missed, a.refused())
		}
		for _, g := range a.Groups {
			if sum := sums[g.Name]; sum != nil {
				add(sum, g)
			} else if pattern.Selects(filter, g.Name) {
				sums[g.Name] = &g
			}
		}
	}
	list := adminapi.Groups{Groups: make([]adminapi.GroupSummary, 0, len(sums)), Unreached: missed}
	list.OtherBrokers = s.Cluster.Apaches()
	for _, name := range slices.Sorted(maps.Keys(sums)) {
		list.Groups = append(list.Groups, *sums[name])
	}
	return list
}

// Group gives this broker's part of a group, with the cluster's totals and the other brokers' parts.
func (s *Service) Group(ctx context.Context, name string) (adminapi.Group, error) {
	answers, missed := s.askEveryone(ctx, request{Verb: showGroup, Name: name, Scope: scopeOf(ctx)})
	own := answers[0]
	if own.Refusal != nil && !own.absent() {
		return adminapi.Group{}, own.Refusal
	}
	var others []adminapi.Group
	for _, a := range answers[1:] {
		if a.Group.Broker = a.broker; a.Refusal == nil {
			others = append(others, a.Group)
		} else if !a.absent() {
			missed = append(missed, a.refused())
		}
	}
	g := own.Group
	if own.absent() {
		if others == nil {
			return g, nowhere(answers, missed)
		}
		g = adminapi.Group{
			GroupSummary: adminapi.GroupSummary{Name: name, Policy: others[0].Policy, State: adminapi.Stopped, Topics: []string{}}, Now: time.Now(),
			Subscriptions: append([]pluginapi.Subscription{}, others[0].Subscriptions...), Clients: others[0].Clients,
			Positions: []adminapi.GroupTopic{}, Findings: []adminapi.Finding{},
		}
	}
	for _, other := range others {
		add(&g.GroupSummary, other.GroupSummary)
		g.DeadLetters, g.Resent = g.DeadLetters+other.DeadLetters, g.Resent+other.Resent
	}
	g.Broker, g.Others, g.Unreached, g.OtherBrokers = s.Broker, others, missed, s.Cluster.Apaches()
	return g, nil
}
