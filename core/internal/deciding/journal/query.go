package journal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemarkmq/tidemark/internal/decision"
	"github.com/tidemarkmq/tidemark/internal/pattern"
)

// The sizes of a Page. One ends early once it holds pageBytes of facts and plans, or pageDecisions.
const (
	defaultLimit  = 100
	MaxLimit      = 1000
	pageBytes     = 16 << 20
	pageDecisions = 10_000
)

// Query selects decisions. An empty field selects all.
type Query struct {
	// Group and Topic are names or patterns. A pattern of topics, or of very many groups, has no index, so it takes time for what it passes over.
	Group, Topic string
	Kind         decision.Kind
	Operation    string
	// Since is included and Until is not. They apply to a decision's Time, to the
	// millisecond, or after a small step back of the clock to the time in its id.
	Since, Until time.Time
	Before       string // only older than this id: a Page's Next
	After        string // only of operations newer than this id: Journal.Newest, or an operation's last
	Limit        int    // for List
	ByOperation  bool   // Limit counts operations, and a Page does not end within one
	// Visible, if it is set, selects by a decision's group or, if that is empty, its topic. It must be quick, and take no lock.
	Visible func(group, topic string) bool
	// VisibleGroups goes with Visible. It has patterns that cover every visible group, by which their indexes are found.
	VisibleGroups []string
}

// selection is a checked Query, as a range of ids.
type selection struct {
	Query
	from, to id   // to is not included
	byTime   bool // the ids do not tell the time
}

func (q Query) check(byTime bool) (selection, error) {
	s := selection{Query: q, from: idAt(q.Since), to: maxID, byTime: byTime}
	s.Kind = decision.Kind(strings.ToLower(string(q.Kind)))
	s.Limit = cmp.Or(q.Limit, defaultLimit)
	if s.Kind != "" && !slices.Contains(decision.Kinds, s.Kind) {
		return s, fmt.Errorf("%w: %.40q is not a kind of decision; the kinds are %v", ErrInvalid, q.Kind, decision.Kinds)
	}
	if err := cmp.Or(pattern.CheckFilter(q.Group, "group"), pattern.CheckFilter(q.Topic, "topic")); err != nil {
		return s, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	if s.Limit < 1 || s.Limit > MaxLimit {
		return s, fmt.Errorf("%w: a page holds 1 to %d decisions, not %d", ErrInvalid, MaxLimit, q.Limit)
	}
	if !q.Until.IsZero() && !byTime {
		s.to = idAt(q.Until.Add(time.Millisecond - 1))
	}
	if q.Before != "" {
		before, err := parseID(q.Before)
		if err != nil {
			return s, err
		}
		s.to = min(s.to, before)
	}
	if q.After != "" {
		after, err := parseID(q.After)
		if err != nil {
			return s, err
		}
		s.from = max(s.from, after+1)
	}
	if q.Operation != "" {
		operation, err := parseID(q.Operation)
		if err != nil {
			return s, err
		}
		s.Operation = operation.String()
	}
	return s, nil
}

// matches looks at everything but the range of ids.
func (s selection) matches(d *decision.Decision) bool {
	if s.Visible != nil && !s.Visible(d.Group, d.Topic) {
		return false
	}
	if s.byTime && (idAt(d.Time) < idAt(s.Since) || !s.Until.IsZero() && idAt(d.Time) >= idAt(s.Until.Add(time.Millisecond-1))) {
		return false
	}
	return pattern.Selects(s.Group, d.Group) && pattern.Selects(s.Topic, d.Topic) &&
		(s.Kind == "" || s.Kind == d.Kind) && (s.Operation == "" || s.Operation == d.Operation)
}

// Moves reports whether d changed a stored position. A corrected pull does not.
func Moves(d *decision.Decision) bool {
	return d.Queue != nil && d.Kind != decision.Correct &&
		(d.To != nil && d.Result != decision.Ignored || d.Result == decision.Deleted)
}
