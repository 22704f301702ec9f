// Package resolve finds the group or topic that an operator named, or offers the nearest.
package resolve

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/tidemarkmq/tidemark/core/internal/catalog/access"
	"github.com/tidemarkmq/tidemark/core/internal/catalog/topics"
	"github.com/tidemarkmq/tidemark/core/internal/consuming/consume"
	"github.com/tidemarkmq/tidemark/core/internal/consuming/groups"
	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/message"
	"github.com/tidemarkmq/tidemark/internal/suggest"
)

// Group describes a group. One that has only settings has no members and no topics.
func Group(s *consume.Service, name string) (consume.GroupStatus, error) {
	if status, err := s.Status(name); err == nil {
		return status, nil
	}
	if s.CheckExists(name) == nil {
		return consume.GroupStatus{Status: groups.Status{Name: name}}, nil
	}
	return consume.GroupStatus{}, &unknown{adminapi.NotFound("there is no group %.150q", name), name, s.Groups(), (*access.Scope).HasGroup}
}

// Topic finds a topic.
func Topic(r *topics.Registry, name string) (*topics.Topic, error) {
	if t := r.Get(name); t != nil {
		return t, nil
	}
	var offered []string
	for _, t := range r.All() {
		if kind := Kind(t); kind == adminapi.UserTopic || kind != adminapi.SystemTopic && strings.HasPrefix(name, "%") {
			offered = append(offered, t.Name)
		}
	}
	refusal := adminapi.NotFound("there is no topic %.150q", name)
	if name == "" {
		refusal = adminapi.Invalid("name a topic")
	}
	return nil, &unknown{refusal, name, offered, (*access.Scope).HasTopic}
}

// CheckQueue refuses a queue that t does not have. nil names none, and passes.
func CheckQueue(t *topics.Topic, id *int) error {
	if id != nil && (*id < 0 || *id >= len(t.Queues)) {
		return adminapi.NotFound("topic %s has no queue %d; its queues are 0 to %d", t.Name, *id, len(t.Queues)-1)
	}
	return nil
}

// Kind says what a topic is for.
func Kind(t *topics.Topic) string {
	switch {
	case t.System:
		return adminapi.SystemTopic
	case strings.HasPrefix(t.Name, message.RetryPrefix):
		return adminapi.RetryTopic
	case strings.HasPrefix(t.Name, message.DeadLetterPrefix):
		return adminapi.DeadLetterTopic
	}
	return adminapi.UserTopic
}

// TopicOf refuses a topic that is outside a scope, unless the group has subscribed to it: a group's positions are its own.
func TopicOf(s *consume.Service, scope *access.Scope, group, topic string) error {
	if topic == "" || scope.HasTopic(topic) {
		return nil
	}
	g, _ := s.Status(group) // one that is unknown has subscribed to nothing
	if _, subscribed := g.Topic(topic); subscribed || g.Broadcasts[topic] {
		return nil
	}
	return scope.CheckTopic(topic)
}

// unknown is the refusal of a name. Its text offers no other, since only Suggest knows which the caller may see.
type unknown struct {
	error
	typed   string
	known   []string
	visible func(*access.Scope, string) bool
}

func (u *unknown) Unwrap() error { return u.error }

// Suggest adds to the refusal of an unknown name the nearest ones in a scope. It leaves other errors as they are.
func Suggest(err error, scope *access.Scope) error {
	u, ok := errors.AsType[*unknown](err)
	if !ok {
		return err
	}
	none := "the broker has none yet"
	if scope != nil {
		none = "this token's scope has none yet"
	}
	offered := slices.DeleteFunc(slices.Clone(u.known), func(name string) bool { return !u.visible(scope, name) })
	bare, _ := errors.AsType[*adminapi.Error](u)
	refusal := *bare
	refusal.Message += "; " + cmp.Or(suggest.Hint(u.typed, offered), none)
	return &refusal
}
