package consume

import (
	"slices"

	"github.com/tidemarkmq/tidemark/core/internal/groups"
)

// GroupsOf lists the groups that consume a topic, running or not, sorted.
func (s *Service) GroupsOf(topic string) []string {
	var names []string
	s.each(func(g *group) {
		if g.rules.Uses(topic) {
			names = append(names, g.name)
		}
	})
	slices.Sort(names)
	return names
}

// Link gives the connection of one of a group's members, or nil if it has closed.
func (s *Service) Link(name string, conn groups.ConnID) Link {
	g := s.find(name)
	if g == nil {
		return nil
	}
	defer g.unlock()
	if session := g.sessions[conn]; session != nil {
		return session.link
	}
	return nil
}
