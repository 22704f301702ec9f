package consume

import (
	"fmt"

	"github.com/tidemarkmq/tidemark/core/internal/groups"
	"github.com/tidemarkmq/tidemark/internal/decision"
)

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

// operate is change, and waits until the result is durable.
func (s *Service) operate(name string, do func(*groups.Group) error) ([]decision.Decision, error) {
	if err := s.Store.Err(); err != nil {
		return nil, err
	}
	decisions, err := s.change(name, do)
	if err != nil {
		return nil, err
	}
	return decisions, s.settle()
}

// change applies do to a group, and appends the result. It does not wait for the disk.
func (s *Service) change(name string, do func(*groups.Group) error) ([]decision.Decision, error) {
	g, err := s.open(name)
	if err != nil {
		return nil, err
	}
	defer g.unlock()
	if err := do(g.rules); err != nil {
		return nil, err
	}
	decisions := g.act(nil)
	if g.unsent != nil {
		return nil, fmt.Errorf("the change takes effect once the log accepts it: %w", g.unsent.refusal)
	}
	return decisions, nil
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
