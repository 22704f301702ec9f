package replica

// NodeKeys gives what the other nodes' Options.Keys say, by node, and whether all of them are heard from.
func (n *Node) NodeKeys() (keys map[string][]string, all bool) {
	keys, all = map[string][]string{}, true
	for _, s := range n.report.Load().Membership.Slots {
		if s.ID == 0 || s.Name == n.Name {
			continue
		}
		if r := n.reports.from(s.Name); r != nil && r.ID == s.ID {
			keys[s.Name] = r.Keys
		} else {
			all = false
		}
	}
	return keys, all
}
