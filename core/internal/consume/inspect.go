package consume

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/groups"
	"github.com/tidemarkmq/tidemark/internal/message"
)

// Statuses describes every group, sorted by name.
func (s *Service) Statuses() []GroupStatus {
	var all []GroupStatus
	s.each(func(g *group) {
		if g.rules.Known() {
			all = append(all, g.status())
		}
	})
	slices.SortFunc(all, func(a, b GroupStatus) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

// Covering is groups.Group.Covering for the group of that name.
func (s *Service) Covering(name string, m *message.Stored) (lanes []groups.Coverage, started bool) {
	g := s.find(name)
	if g == nil {
		return nil, false
	}
	defer g.unlock()
	return g.rules.Covering(m.Topic, int(m.Queue), m.Properties)
}

// Topic gives where the group stands on a topic, if it has subscribed to it.
func (s GroupStatus) Topic(name string) (groups.TopicStatus, bool) {
	if i := slices.IndexFunc(s.Topics, func(t groups.TopicStatus) bool { return t.Name == name }); i >= 0 {
		return s.Topics[i], true
	}
	return groups.TopicStatus{}, false
}

// HeldSince gives the time since which a running group has been served more of a
// queue than it has committed, and has committed nothing. It is zero otherwise.
func (s GroupStatus) HeldSince(q groups.QueueStatus) time.Time {
	switch {
	case len(s.Members) == 0 || q.Pulled <= q.Offset || q.ServedAt.IsZero():
		return time.Time{}
	case q.ServedAt.After(q.MovedAt):
		return q.ServedAt
	}
	return q.MovedAt
}
