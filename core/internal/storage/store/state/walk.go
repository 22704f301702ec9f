package state

import (
	"slices"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store/kv"
)

// gap is a range [from, to) that holds no live key. Deleted keys linger until
// they are compacted away, and a caller that keeps taking the first keys of a
// range would step over all of them each time. Gaps let it jump.
type gap struct {
	from, to string
	proven   bool // until then, a walk is still looking for its first live key
}

func (g *gap) holds(key string) bool { return g.from <= key && key < g.to }

const (
	maxGaps = 16
	// worthAGap is how many deleted keys a walk must pass for its gap to be kept.
	worthAGap = 16
)

// Walk visits the keys in [from, to) as they were when it began. The value is
// valid only during the call, which holds no lock and may use the state.
func (s *State) Walk(from, to string, reverse bool, visit func(key string, value []byte) bool) error {
	w, err := s.beginWalk(from, to, reverse)
	if w == nil {
		return err
	}
	defer w.end()
	start := w.from
	if reverse {
		start = to
	}
	if err := w.cursor.Seek(storedKey(start)); err != nil {
		return s.Met(err)
	}
	for {
		c, ok, err := w.next()
		switch {
		case err != nil:
			return s.Met(err)
		case !ok:
			w.settle(to)
			return nil
		case c.Value == nil:
			w.passed++
		default:
			w.settle(c.Key)
			if !visit(c.Key, c.Value) {
				return nil
			}
		}
	}
}

// walk merges the two overlays and the checkpoint.
type walk struct {
	state    *State
	from, to string
	reverse  bool
	overlays [2]pager // newest first
	base     *generation
	cursor   *kv.Cursor
	used     bool // the cursor's key has been returned
	probe    *gap
	passed   int
}

// beginWalk returns nil if there is nothing to visit.
func (s *State) beginWalk(from, to string, reverse bool) (*walk, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.base == nil {
		return nil, ErrClosed
	}
	start := from
	for _, g := range s.gaps {
		if g.proven && g.holds(start) {
			from, start = min(from, g.from), g.to
		}
	}
	if start >= to {
		return nil, nil
	}
	w := &walk{state: s, from: start, to: to, reverse: reverse, base: s.base, cursor: s.base.db.Cursor(reverse, true)}
	s.base.users.Add(1)
	for i, o := range [...]*overlay{s.recent, s.saving} {
		w.overlays[i] = pager{tree: o.Clone(), from: start, to: to, reverse: reverse}
	}
	if !reverse {
		// Listed from now on, so that Apply shortens it for keys that this walk cannot see.
		w.probe = &gap{from: from, to: to}
		s.gaps = append(s.gaps, w.probe)
	}
	return w, nil
}

// settle records that the walk's first live key, or its end, is at key.
func (w *walk) settle(key string) {
	s, probe := w.state, w.probe
	if probe == nil {
		return
	}
	w.probe = nil
	s.mu.Lock()
	defer s.mu.Unlock()
	probe.to = min(probe.to, key)
	keep := w.passed >= worthAGap
	s.gaps = slices.DeleteFunc(s.gaps, func(g *gap) bool {
		covered := g.proven && probe.from <= g.from && g.from < probe.to && g.to <= probe.to
		keep = keep || covered
		return covered || g == probe
	})
	if keep && probe.from < probe.to {
		probe.proven = true
		if s.gaps = append(s.gaps, probe); len(s.gaps) > maxGaps {
			// Unproven gaps must stay listed, or Apply would miss them.
			oldest := slices.IndexFunc(s.gaps, func(g *gap) bool { return g.proven })
			s.gaps = slices.Delete(s.gaps, oldest, oldest+1)
		}
	}
}

func (w *walk) end() {
	w.settle("") // after an error, nothing is proven
	w.cursor.Close()
	w.base.release()
}

// next returns the newest change to the next key, which may be a deletion.
func (w *walk) next() (best Change, found bool, err error) {
	for i := range w.overlays {
		if c, ok := w.overlays[i].peek(); ok && (!found || w.before(c.Key, best.Key)) {
			best, found = c, true
		}
	}
	key, ok, err := w.peekBase()
	if err != nil {
		return best, false, err
	}
	if ok && (!found || w.before(key, best.Key)) {
		best, found = Change{Key: key}, true
		if !w.cursor.Deleted {
			if best.Value, err = verify(w.cursor.Key, w.cursor.Value); err != nil {
				return best, false, err
			}
		}
	}
	w.used = ok && key == best.Key
	for i := range w.overlays {
		w.overlays[i].skip(best.Key)
	}
	return best, found, nil
}

func (w *walk) before(a, b string) bool { return a != b && (a < b) != w.reverse }

func (w *walk) peekBase() (key string, ok bool, err error) {
	c := w.cursor
	if w.used || w.reverse && c.Valid && string(c.Key) == keyPrefix+w.to {
		if err := c.Next(); err != nil {
			return "", false, err
		}
	}
	if !c.Valid || c.Key[0] != keyPrefix[0] {
		return "", false, nil
	}
	key = string(c.Key[1:])
	return key, w.from <= key && key < w.to, nil
}

// pager reads an overlay a page at a time, since a tree offers only callbacks.
type pager struct {
	tree     *overlay
	from, to string // what has not been paged in yet
	reverse  bool
	buffer   [32]Change
	at, n    int
}

func (p *pager) peek() (Change, bool) {
	if p.at == p.n && p.from < p.to {
		p.fill()
	}
	if p.at == p.n {
		return Change{}, false
	}
	return p.buffer[p.at], true
}

func (p *pager) skip(key string) {
	if p.at < p.n && p.buffer[p.at].Key == key {
		p.at++
	}
}

func (p *pager) fill() {
	p.at, p.n = 0, 0
	take := func(c Change) bool {
		if c.Key < p.from || c.Key >= p.to {
			return p.reverse && c.Key == p.to
		}
		p.buffer[p.n] = c
		p.n++
		return p.n < len(p.buffer)
	}
	if p.reverse {
		p.tree.DescendLessOrEqual(Change{Key: p.to}, take)
	} else {
		p.tree.AscendGreaterOrEqual(Change{Key: p.from}, take)
	}
	switch {
	case p.n < len(p.buffer):
		p.from = p.to
	case p.reverse:
		p.to = p.buffer[p.n-1].Key
	default:
		p.from = p.buffer[p.n-1].Key + "\x00"
	}
}
