package groups

// Uses reports whether the group has an anchor on a topic, or a member that subscribes to it.
func (g *Group) Uses(topic string) bool {
	if t := g.topics[topic]; t != nil && t.anchor != nil {
		return true
	}
	for _, c := range g.conns {
		if c.wants != nil && c.wants.filters[topic] != nil {
			return true
		}
	}
	return false
}
