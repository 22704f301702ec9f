package access

import (
	"path"
	"slices"
	"strings"

	"github.com/tidemarkmq/tidemark/core/internal/catalog/topics"
	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/message"
)

// Scope is the groups and topics that a token is for. A nil *Scope is the whole broker.
// It goes by names alone, so its refusals say nothing of what exists.
type Scope adminapi.Scope

// HasGroup reports whether a group is in s.
func (s *Scope) HasGroup(name string) bool { return s == nil || matchesAny(s.Groups, name) }

// HasTopic reports whether a topic is in s. A retry or dead-letter topic goes with its
// group. One that holds every team's messages must be named in full.
func (s *Scope) HasTopic(name string) bool {
	if group, ok := message.GroupOf(name); ok {
		return s.HasGroup(group)
	}
	return s == nil || slices.Contains(s.Topics, name) || !topics.IsShared(name) && matchesAny(s.Topics, name)
}

// Has reports whether s has something that names a group, a topic, both or neither. What names a group is that group's.
func (s *Scope) Has(group, topic string) bool {
	if group != "" {
		return s.HasGroup(group)
	}
	return s.HasTopic(topic)
}

// CheckGroup refuses a group that is not in s.
func (s *Scope) CheckGroup(name string) error {
	if s.HasGroup(name) {
		return nil
	}
	return outside("group", name, s.Groups)
}

// CheckTopic refuses a topic that is not in s.
func (s *Scope) CheckTopic(name string) error {
	if s.HasTopic(name) {
		return nil
	} else if group, ok := message.GroupOf(name); ok {
		return s.CheckGroup(group)
	} else if topics.IsShared(name) {
		return adminapi.Forbidden("topic %.150q may hold any team's messages, so it is outside a token's scope unless that names it in full", name)
	}
	return outside("topic", name, s.Topics)
}

// Covers reports whether s is the whole broker, or the same as other.
func (s *Scope) Covers(other *Scope) bool {
	return s == nil || other != nil && slices.Equal(s.Groups, other.Groups) && slices.Equal(s.Topics, other.Topics)
}

func outside(what, name string, patterns []string) error {
	if len(patterns) == 0 {
		return adminapi.Forbidden("%s %.150q is outside this token's scope, which has no %[1]ss", what, name)
	}
	return adminapi.Forbidden("%s %.150q is outside this token's scope, whose %[1]ss are %.500[3]s", what, name, strings.Join(patterns, ", "))
}

func matchesAny(patterns []string, name string) bool {
	if name == "" || len(name) > message.MaxTopicLength { // no such name exists, and matching it would take long
		return false
	}
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		ok, _ := path.Match(pattern, name) // it was checked when it was read
		return ok
	})
}
