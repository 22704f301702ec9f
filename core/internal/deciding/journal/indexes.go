package journal

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
	"github.com/tidemarkmq/tidemark/internal/decision"
	"github.com/tidemarkmq/tidemark/internal/pattern"
)

// maxMerged is the most groups whose own indexes a query merges. One that selects more reads the index of all groups.
const maxMerged = 64

// groupless are the kinds of which a decision may have no group, and so be in no group's index.
var groupless = []decision.Kind{decision.Expire, decision.Repair}

// indexes returns the prefixes under which the selection's runs are.
func (j *Journal) indexes(s selection) (prefixes []string, _ error) {
	if s.Operation != "" {
		return []string{operationPrefix + s.Operation + "/"}, nil
	}
	groups, err := j.groupsOf(s)
	for _, kind := range decision.Kinds {
		switch {
		case s.Kind != "" && s.Kind != kind:
		case s.Group == "" && slices.Contains(groupless, kind):
			prefixes = append(prefixes, index("", exact(s.Topic), kind))
		default:
			for _, group := range groups {
				prefixes = append(prefixes, index(group, exact(s.Topic), kind))
			}
		}
	}
	return prefixes, err
}

// groupsOf names the groups whose indexes hold a selection, so that a quiet team's query need not
// pass over the decisions of all others. The empty name is that of the index of all groups.
func (j *Journal) groupsOf(s selection) (groups []string, _ error) {
	patterns := []string{s.Group}
	if s.Group == "" && s.Visible != nil {
		patterns = s.VisibleGroups
	} else if !pattern.Is(s.Group) {
		return patterns, nil
	}
	for _, p := range patterns {
		within := indexPrefix + `"` + p[:strings.IndexAny(p+"*", "*?[")] // no pattern has a character that quoting changes
		for from := within; ; {
			group, found, err := j.firstGroup(from, store.PrefixEnd(within))
			if err != nil {
				return nil, err
			} else if !found {
				break
			}
			if pattern.Selects(p, group) && (s.Visible == nil || s.Visible(group, "")) && !slices.Contains(groups, group) {
				groups = append(groups, group)
			}
			if from = store.PrefixEnd(indexPrefix + strconv.Quote(group)); len(groups) > maxMerged {
				return []string{""}, nil
			}
		}
	}
	return groups, nil
}

// firstGroup gives the group of the first index entry in a range of keys.
func (j *Journal) firstGroup(from, to string) (group string, found bool, _ error) {
	var damage error
	err := j.store.Ascend(from, to, func(key string, _ []byte) bool {
		quoted, _ := strconv.QuotedPrefix(key[len(indexPrefix):]) // it is empty if that fails, which Unquote refuses
		if group, damage = strconv.Unquote(quoted); damage != nil {
			damage = fmt.Errorf("journal: index entry %q is damaged", key)
		}
		found = true
		return false
	})
	return group, found, cmp.Or(err, damage)
}

func exact(filter string) string {
	if pattern.Is(filter) {
		return ""
	}
	return filter
}
