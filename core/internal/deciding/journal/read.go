package journal

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
	"github.com/tidemarkmq/tidemark/internal/decision"
	"github.com/tidemarkmq/tidemark/internal/pattern"
)

// Page is decisions, newest first.
type Page struct {
	Decisions []decision.Decision `json:"decisions"`      // never nil
	Next      string              `json:"next,omitempty"` // the next page's Query.Before, if there is more
}

// List returns the newest decisions that q selects, each with its Shadow. It
// takes time for the page's size, not the journal's.
func (j *Journal) List(q Query) (Page, error) {
	s, err := j.selected(q)
	if err != nil {
		return Page{}, err
	}
	page, bytes := Page{Decisions: []decision.Decision{}}, 0
	atOnce := s.Limit + 1
	if pattern.Is(s.Group + s.Topic) {
		atOnce = runsAtOnce
	}
	// An operation has the id of its first decision, so all that were met are whole below the lowest.
	operations, lowest := map[string]bool{}, maxID.String()
	for d, err := range j.decisions(s, newestFirst, atOnce) {
		if err != nil {
			return Page{}, err
		}
		n := len(page.Decisions)
		full := n == s.Limit || bytes > pageBytes
		if s.ByOperation {
			full = d.ID < lowest && (len(operations) >= s.Limit || n >= pageDecisions || bytes > pageBytes)
			operations[d.Operation], lowest = true, min(lowest, d.Operation)
		}
		if full {
			page.Next = page.Decisions[n-1].ID
			break
		}
		if d.Shadow, err = j.shadow(d.ID); err != nil {
			return Page{}, err
		}
		page.Decisions, bytes = append(page.Decisions, d), bytes+weight(&d)
	}
	return page, nil
}

// All yields what q selects, oldest first and without Shadow, up to the newest
// at the start. It holds little memory, and nothing of the store's while it yields.
// An error is the last thing yielded.
func (j *Journal) All(q Query) iter.Seq2[decision.Decision, error] {
	s, err := j.selected(q)
	if err != nil {
		return func(yield func(decision.Decision, error) bool) { yield(decision.Decision{}, err) }
	}
	s.to = min(s.to, j.horizon())
	return j.decisions(s, oldestFirst, runsAtOnce)
}

// Get returns one decision, with its Shadow.
func (j *Journal) Get(decisionID string) (decision.Decision, error) {
	return j.GetVisible(decisionID, func(string, string) bool { return true })
}

// GetVisible is Get, but a decision whose group and topic are not visible is as one that does not exist.
func (j *Journal) GetVisible(decisionID string, visible func(group, topic string) bool) (decision.Decision, error) {
	n, err := parseID(decisionID)
	if err != nil {
		return decision.Decision{}, err
	}
	d, err := j.get(n)
	if err == nil && !visible(d.Group, d.Topic) {
		return decision.Decision{}, notFound(n)
	} else if err == nil {
		d.Shadow, err = j.shadow(d.ID)
	}
	return d, err
}

// SetShadows keeps the Shadow of each of ds beside its decision. It does not
// wait, and forces no sync: a crash may lose them.
func (j *Journal) SetShadows(ds []decision.Decision) error {
	changes := make([]store.Change, len(ds))
	for i, d := range ds {
		value, err := json.Marshal(d.Shadow)
		if err != nil {
			return fmt.Errorf("journal: the shadow of %s: %w", d.ID, err)
		}
		changes[i] = store.Change{Key: shadowPrefix + d.ID, Value: value}
	}
	return j.store.Append(store.Entry{Changes: changes, Lazy: true}, nil)
}

func (j *Journal) get(n id) (decision.Decision, error) {
	key := decisionPrefix + n.String()
	value, err := j.store.Get(key)
	if errors.Is(err, store.ErrNotFound) {
		err = notFound(n)
	}
	if err != nil {
		return decision.Decision{}, err
	}
	return decode[decision.Decision](key, value)
}

func notFound(n id) error { return fmt.Errorf("%w: %s", ErrNotFound, n) }

func (j *Journal) shadow(decisionID string) (*decision.Shadow, error) {
	value, err := j.store.Get(shadowPrefix + decisionID)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return decode[*decision.Shadow](shadowPrefix+decisionID, value)
}

type direction int

const (
	oldestFirst direction = 1
	newestFirst direction = -1
)

const runsAtOnce = 1024

func (j *Journal) decisions(s selection, dir direction, atOnce int) iter.Seq2[decision.Decision, error] {
	return func(yield func(decision.Decision, error) bool) {
		for r, err := range j.runs(s, dir, atOnce) {
			if err != nil {
				yield(decision.Decision{}, err)
				return
			}
			end := min(r.end(), s.to)
			for i := range end - r.first {
				n := r.first + i
				if dir == newestFirst {
					n = end - 1 - i
				}
				d, err := j.get(n)
				if errors.Is(err, ErrNotFound) || err == nil && !s.matches(&d) {
					break // the run was just trimmed, or is another part of the operation
				}
				if !yield(d, err) || err != nil {
					return
				}
			}
		}
	}
}

// runs merges the selection's indexes, reading up to atOnce entries of each at a time.
func (j *Journal) runs(s selection, dir direction, atOnce int) iter.Seq2[run, error] {
	scan := j.store.Ascend
	if dir == newestFirst {
		scan = j.store.Descend
	}
	return func(yield func(run, error) bool) {
		indexes, err := j.indexes(s)
		if err != nil {
			yield(run{}, err)
			return
		}
		for from, to := s.from, s.to; from < to; {
			var found []run
			for _, prefix := range indexes {
				var damage error
				full := len(found) + atOnce
				err := scan(prefix+from.String(), prefix+to.String(), func(key string, value []byte) bool {
					var r run
					r, damage = decodeRun(key, value)
					found = append(found, r)
					return damage == nil && len(found) < full
				})
				if err := cmp.Or(err, damage); err != nil {
					yield(run{}, err)
					return
				}
			}
			slices.SortFunc(found, func(a, b run) int { return int(dir) * cmp.Compare(a.first, b.first) })
			// Past the first atOnce, an index that was cut short may hold runs that come sooner.
			for _, r := range found[:min(len(found), atOnce)] {
				if !yield(r, nil) {
					return
				}
			}
			switch {
			case len(found) < atOnce:
				return
			case dir == newestFirst:
				to = found[atOnce-1].first
			default:
				from = found[atOnce-1].end()
			}
		}
	}
}
