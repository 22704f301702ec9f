package maxoffset

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemarkmq/tidemark/pluginapi"
)

// These keep a plan within the contract's limits, whatever clients subscribe to.
const (
	maxConflicts = 50
	maxListed    = 4
	maxQuoted    = 70 // bytes
)

// Conflicts lists how a group's members disagree, and what to change. It depends
// only on which subscriptions and shared ids there are, not on how many members
// have them or in what order they came, so scaling a service reports nothing new.
func Conflicts(f pluginapi.MergeFacts) []pluginapi.Conflict {
	conflicts := sharedIDs(f.Members)
	teams := formTeams(f.Members, pluginapi.Plan{})
	for _, topic := range byTopic(teams) {
		switch {
		case len(topic.wants) == len(teams):
		case topic.name == f.RetryTopic():
			conflicts = append(conflicts, pluginapi.Conflict{
				Topic:   topic.name,
				Problem: "only some members take retries, as when push and pull consumers share a group",
				Cure:    "give the pull consumers a group of their own",
			})
		default:
			conflicts = append(conflicts, pluginapi.Conflict{
				Topic:   topic.name,
				Problem: "only some members subscribe to " + quote(topic.name),
				Cure:    "give each service a consumer group of its own, or have every member subscribe to the same topics",
			})
		}
		filters := make([]string, len(topic.wants))
		for i, w := range topic.wants {
			filters[i] = w.Filter()
		}
		slices.Sort(filters)
		if filters = slices.Compact(filters); len(filters) > 1 {
			conflicts = append(conflicts, pluginapi.Conflict{
				Topic:   topic.name,
				Problem: "members filter " + quote(topic.name) + " differently: " + list(filters),
				Cure:    "give each filter a consumer group of its own, or have every member use the same one; during a rolling deploy, just finish it",
			})
		}
	}
	if len(conflicts) > maxConflicts {
		conflicts = append(conflicts[:maxConflicts], pluginapi.Conflict{Problem: fmt.Sprintf("%d more conflicts are not listed", len(conflicts)-maxConflicts)})
	}
	return conflicts
}

func sharedIDs(members []pluginapi.Member) []pluginapi.Conflict {
	var shared []string
	count := make(map[string]int, len(members))
	for _, m := range members {
		if count[m.Client.ID]++; count[m.Client.ID] == 2 && m.Client.ID != "" {
			shared = append(shared, m.Client.ID)
		}
	}
	if len(shared) == 0 {
		return nil
	}
	slices.Sort(shared)
	return []pluginapi.Conflict{{
		Problem: "more than one connection uses the same client id: " + list(shared),
		Cure:    "give each process its own instanceName; containers that share an address and a process id otherwise get the same client id",
	}}
}

// describe puts subscriptions in words.
func describe(subscriptions []pluginapi.Subscription, f pluginapi.MergeFacts) string {
	var parts []string
	retries := false
	for _, s := range subscriptions {
		switch {
		case s.Topic == f.RetryTopic():
			retries = true
		case s.All():
			parts = append(parts, s.Topic)
		default:
			parts = append(parts, s.Topic+" ("+s.Filter()+")")
		}
	}
	if !retries {
		return list(parts) + " without retries"
	}
	return list(parts)
}

func list(items []string) string {
	quoted := make([]string, min(len(items), maxListed))
	for i := range quoted {
		quoted[i] = quote(items[i])
	}
	if more := len(items) - len(quoted); more > 0 {
		quoted = append(quoted, fmt.Sprintf("%d more", more))
	}
	switch last := len(quoted) - 1; last {
	case -1:
		return "nothing"
	case 0:
		return quoted[0]
	default:
		return strings.Join(quoted[:last], ", ") + " and " + quoted[last]
	}
}

// quote makes a client's text safe, and short enough to put in a sentence.
func quote(s string) string {
	quoted := strconv.Quote(s)
	if len(quoted) > maxQuoted {
		return strings.ToValidUTF8(quoted[:maxQuoted], "") + `..."`
	}
	return quoted
}
