package consume

import (
	"fmt"
	"slices"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/groups"
	"github.com/tidemarkmq/tidemark/core/internal/settings"
	"github.com/tidemarkmq/tidemark/internal/decision"
)

// Groups lists the names of the groups that have members, subscriptions or positions, sorted.
func (s *Service) Groups() []string {
	var names []string
	s.each(func(g *group) {
		if g.rules.Known() {
			names = append(names, g.name)
		}
	})
	slices.Sort(names)
	return names
}

// GroupStatus is where a group stands.
type GroupStatus struct {
	groups.Status
	// PolicyError is why the group's last question to its policy failed, if it did.
	PolicyError string
	// LastDecision is the id of the newest decision that Status shows, if there was one since the broker started.
	LastDecision string
}

// Status describes a group, or fails with ErrNoGroup.
func (s *Service) Status(name string) (GroupStatus, error) {
	if g := s.find(name); g != nil {
		defer g.unlock()
		if g.rules.Known() {
			return g.status(), nil
		}
	}
	return GroupStatus{}, fmt.Errorf("%w: %.150q", ErrNoGroup, name)
}

// CheckExists fails with ErrNoGroup unless a group has consumed, or has been given settings.
func (s *Service) CheckExists(name string) error {
	if g := s.find(name); g != nil {
		defer g.unlock()
		if g.rules.Known() {
			return nil
		}
	}
	if slices.ContainsFunc(s.Settings.All(), func(g settings.Group) bool { return g.Name == name }) {
		return nil
	}
	return fmt.Errorf("%w: %.150q", ErrNoGroup, name)
}

// Position gives a group's offset on a queue, if it has one.
func (s *Service) Position(name, topic string, queue int) (int64, bool) {
	g := s.find(name)
	if g == nil {
		return 0, false
	}
	defer g.unlock()
	return g.rules.Position(topic, queue)
}

// HoldsLock reports whether a team of a group, or any if it is empty, has a queue locked.
func (s *Service) HoldsLock(name, team string) bool {
	g := s.find(name)
	if g == nil {
		return false
	}
	defer g.unlock()
	return g.rules.HoldsLock(team)
}

// Reset moves a group, running or not, to all of targets or to none. It returns its decisions once they are durable.
func (s *Service) Reset(name string, targets []groups.Target, by, reason string) ([]decision.Decision, error) {
	return s.operate(name, func(rules *groups.Group) error { return rules.Reset(targets, by, reason) })
}

// Delete removes a group's anchors and positions. It returns its decisions once they are durable.
func (s *Service) Delete(name, by string) ([]decision.Decision, error) {
	return s.operate(name, func(rules *groups.Group) error {
		rules.Delete(by)
		return nil
	})
}

func (s *Service) operate(name string, change func(*groups.Group) error) ([]decision.Decision, error) {
	if err := s.Store.Err(); err != nil {
		return nil, err
	}
	g, err := s.open(name)
	if err != nil {
		return nil, err
	}
	var decisions []decision.Decision
	if err = change(g.rules); err == nil {
		decisions = g.act(nil)
		if g.unsent != nil {
			err = fmt.Errorf("the change takes effect once the log accepts it: %w", g.unsent.refusal)
		}
	}
	g.unlock()
	if err != nil {
		return nil, err
	}
	return decisions, s.settle()
}

// DeleteTopic removes a topic and its messages, and records what each group had
// not read. Positions and anchors stay, as a topic of the same name goes on numbering.
func (s *Service) DeleteTopic(name, by string) error {
	_, queues := world{s}.Topic(name)
	if err := s.Topics.Delete(name); err != nil {
		return err
	}
	s.each(func(g *group) { g.rules.TopicDeleted(name, queues, by) })
	return s.settle()
}

// WarnOfExpiry logs each group that has yet to read messages stored before a time.
func (s *Service) WarnOfExpiry(storedBefore time.Time) {
	type behind struct {
		group string
		risks []groups.Risk
	}
	var found []behind
	horizons := map[groups.QueueRef]int64{}
	for _, topic := range s.Topics.All() {
		for id, queue := range topic.Queues {
			// A queue that cannot be searched is reported by whoever reads it.
			horizons[groups.QueueRef{Topic: topic.Name, Queue: id}], _ = queue.Search(storedBefore)
		}
	}
	s.each(func(g *group) {
		if risks := g.rules.Risks(horizons); len(risks) > 0 {
			found = append(found, behind{g.name, risks})
		}
	})
	for _, b := range found {
		for _, r := range b.risks {
			s.Logger.Warn("unread messages will soon expire", "group", b.group, "topic", r.Topic, "queue", r.Queue,
				"from", r.Unread.From, "to", r.Unread.To, "messages", r.Unread.To-r.Unread.From)
		}
	}
}

// RecordExpiry journals what retention has taken from under the groups' positions.
func (s *Service) RecordExpiry() {
	s.each(func(g *group) { g.rules.Expire() })
}

// ForgetDeleted frees what is left of the groups that were deleted before a time.
func (s *Service) ForgetDeleted(before time.Time) {
	s.each(func(g *group) { g.rules.ForgetDeleted(before) })
}
