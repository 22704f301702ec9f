package consume

import (
	"errors"
	"fmt"

	"github.com/tidemarkmq/tidemark/core/internal/groups"
)

func (w world) Doubt(topic string) string {
	if w.Options.Doubt == nil {
		return ""
	}
	return w.Options.Doubt(topic)
}

// Readers lists the subscriptions, running or not, to any of some topics.
func (s *Service) Readers(topics []string) []groups.Reader {
	wanted := make(map[string]bool, len(topics))
	for _, name := range topics {
		wanted[name] = true
	}
	var list []groups.Reader
	s.each(func(g *group) {
		list = append(list, g.rules.Readers(func(name string) bool { return wanted[name] })...)
	})
	return list
}

// Adopt is groups.Group.Adopt. The anchor is in the log before whatever is appended later, but it does not wait for that.
func (s *Service) Adopt(r groups.Reader, ends []int64, why string) error {
	g, err := s.open(r.Group)
	if err != nil {
		return err
	}
	defer g.unlock()
	if err = g.rules.Adopt(r, ends, why); g.rules.HasReady() {
		g.act(nil)
	}
	if g.unsent != nil {
		err = errors.Join(err, g.unsent.refusal)
	}
	if err != nil {
		return fmt.Errorf("anchor group %s on %s: %w", r.Group, r.Topic, err)
	}
	return nil
}
