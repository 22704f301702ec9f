package position

import "slices"

// Stale reports whether nobody has wanted l for so long that it is no member's restart.
func (t *Topic) Stale(l *Lane) bool {
	return !l.Live && t.book.world.Now().Sub(l.Since) > abandonedAfter
}

// DropSpent removes the lanes that pick chooses among the stale ones that have nothing unread, unless none would be left.
func (t *Topic) DropSpent(pick func(*Lane) bool) bool {
	spent := func(l *Lane) bool {
		for q := range t.Started {
			if _, end := q.Range(); q.tracks[l.index].offset < end {
				return false
			}
		}
		return t.Stale(l) && pick(l)
	}
	return slices.ContainsFunc(t.lanes, func(l *Lane) bool { return !spent(l) }) && t.remove(spent)
}
