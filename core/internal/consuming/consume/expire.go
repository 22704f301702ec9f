package consume

import (
	"maps"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/consuming/groups"
)

func (s *Service) warnOfExpiry(byGroup map[string][]groups.Risk) {
	for group, risks := range byGroup {
		for _, r := range risks {
			s.Logger.Warn("unread messages will soon expire", "group", group, "topic", r.Topic, "queue", r.Queue,
				"from", r.Unread.From, "to", r.Unread.To, "messages", r.Unread.To-r.Unread.From)
		}
	}
}

// RecordExpiry journals what retention has taken from under the groups' positions, as far as that is due: see groups.Group.ExpireDue.
func (s *Service) RecordExpiry() {
	done, behind := s.removals.done(s.Store), map[string]bool{}
	s.each(func(g *group) {
		for _, topic := range g.rules.ExpireDue() {
			behind[topic] = true
		}
	})
	maps.DeleteFunc(done, func(_ string, r removal) bool { return behind[r.Topic] })
	s.removals.forget(done, s.log)
}

// catchUp journals the rest, on some topics.
func (s *Service) catchUp(topics map[string]bool) {
	if len(topics) > 0 {
		s.each(func(g *group) { g.rules.CatchUp(func(topic string) bool { return topics[topic] }) })
	}
}

// ForgetDeleted frees what is left of the groups that were deleted before a time, which goes by the topic.
func (s *Service) ForgetDeleted(before func(topic string) time.Time) {
	s.each(func(g *group) { g.rules.ForgetDeleted(before) })
}
