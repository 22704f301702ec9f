package resets

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/tidemarkmq/tidemark/core/internal/consuming/groups"
	"github.com/tidemarkmq/tidemark/core/internal/deciding/journal"
	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/decision"
)

// change is an operation's whole effect on one queue.
type change struct {
	groups.QueueRef
	from, to *int64
	commit   bool // then only one team's lanes moved, and the record does not name them
	facts    groups.MoveFacts
}

func (c change) before(lane string) int64 {
	if offset, ok := c.facts.Lanes[lane]; ok {
		return offset
	}
	return *c.from
}

// after gives a lane that was dropped as if it had gone to the end.
func (c change) after(lane string) int64 {
	if offset, ok := c.facts.LanesTo[lane]; ok {
		return offset
	} else if c.to == nil {
		return c.facts.Max
	}
	return *c.to
}

func (c change) rewound(lane string) bool { return c.after(lane) < c.before(lane) }

func (c change) movedNothing() bool {
	return c.to != nil && *c.to == *c.from && c.facts.Forgot == "" && maps.Equal(c.facts.Lanes, c.facts.LanesTo)
}

// moved reports whether c is why a lane left its old place, as far as the record tells.
func (c change) moved(l lane) bool {
	_, named := c.facts.Lanes[l.Name]
	switch {
	case l.Name == unstarted:
		return true
	case c.facts.Broadcast:
		return named && c.before(l.Name) != c.after(l.Name)
	case c.facts.Forgot != "":
		return l.Name == c.facts.Forgot
	case c.to == nil:
		return named || c.facts.Lanes == nil || l.Offset >= *c.from
	case named, c.facts.Lanes == nil && c.after(l.Name) == *c.from:
		return c.before(l.Name) != c.after(l.Name)
	case l.Offset >= *c.from:
		return true
	}
	// It would go forward, so it must be one that was taken back.
	return c.facts.Lanes == nil && c.rewound(l.Name) && l.Offset >= c.after(l.Name) && (l.wanted || !c.commit)
}

// Undo plans to put back every position that a decision's operation moved, or none.
func (s *Service) Undo(id string) (Order, error) {
	return s.undo(id, func(change, lane, int64) bool { return false })
}

// Undoable reports whether an operation took a group from a position that it had.
func (s *Service) Undoable(operation string) (bool, error) {
	changes, err := s.changes(operation)
	return slices.ContainsFunc(changes, func(c change) bool { return c.from != nil && !c.movedNothing() }), err
}

func (s *Service) undo(id string, leave func(c change, l lane, to int64) bool) (Order, error) {
	d, err := s.Journal.Get(id)
	if err != nil {
		return Order{}, err
	}
	changes, err := s.changes(d.Operation)
	if err != nil {
		return Order{}, err
	}
	g, _ := s.Consumers.Status(d.Group) // a deleted group has no positions
	o := Order{Group: d.Group, Target: fmt.Sprintf("where it was before %s %s", d.Name(), d.Operation), Reason: fmt.Sprintf("undid %s %s", d.Name(), d.Operation)}
	queues, firsts := map[string][]groups.QueueStatus{}, 0
	for _, c := range changes {
		if queues[c.Topic] == nil {
			queues[c.Topic] = movableQueues(g.Status, s.Topics.Get(c.Topic))
		}
		switch {
		case c.from == nil:
			firsts++
		case c.movedNothing():
		case c.Queue >= len(queues[c.Topic]):
			return Order{}, adminapi.Conflict("%s cannot be undone: topic %s has been deleted, with its messages", d.Operation, c.Topic)
		default:
			if err := o.putBack(c, queues[c.Topic][c.Queue], leave); err != nil {
				return Order{}, adminapi.Conflict("%s cannot be undone: %v", d.Operation, err)
			}
		}
	}
	switch {
	case len(o.Steps) == 0 && firsts > 0:
		return Order{}, adminapi.Conflict("%s cannot be undone: it was the group's first start, so there is no earlier position; "+
			"move the group with: broker reset %s --topic %s --to ...", d.Operation, d.Group, changes[0].Topic)
	case len(o.Steps) == 0:
		return Order{}, adminapi.Conflict("there is nothing to undo: %s %s moved no stored position", d.Name(), d.Operation)
	case firsts > 0:
		o.Notes = []string{fmt.Sprintf("On %d queues it was the group's first start. They have no earlier position, and stay as they are.", firsts)}
	}
	return o, nil
}

func (o *Order) putBack(c change, q groups.QueueStatus, leave func(change, lane, int64) bool) error {
	switch from := *c.from; {
	case c.facts.Broadcast && (!q.Broadcast || hasNoMember(q)):
		return fmt.Errorf("the broadcasting members that it moved on queue %d of %s are no longer running", q.ID, c.Topic)
	case q.Broadcast && !c.facts.Broadcast:
		return fmt.Errorf("the group now reads %s by broadcast", c.Topic)
	case from < q.Min && c.facts.Forgot == "":
		return fmt.Errorf("retention, or the topic's deletion, has removed offsets %d to %d of queue %d of %s; "+
			"the nearest is: broker reset %s --topic %s --queue %d --to earliest", from, q.Min-1, q.ID, c.Topic, o.Group, c.Topic, q.ID)
	case from > q.Max:
		return fmt.Errorf("the group was at %d on queue %d of %s, which now ends at %d", from, q.ID, c.Topic, q.Max)
	}
	note := ""
	if q.Started && c.facts.Forgot == "" && (c.to == nil || *c.to != q.Offset) {
		note = "it has moved since"
	}
	kept := func(offset int64) int64 {
		if offset < q.Min {
			note = fmt.Sprintf("a lane that was at %d goes to the oldest kept message", offset)
		}
		return min(max(offset, q.Min), q.Max)
	}
	step := newStep(c.Topic, q, func(l lane) (int64, bool) {
		if to := c.before(l.Name); c.moved(l) && !leave(c, l, to) {
			return kept(to), true
		}
		return 0, false
	})
	for _, name := range slices.Sorted(maps.Keys(c.facts.Lanes)) {
		if _, has := step.Shown[name]; !has && (name == c.facts.Forgot || c.facts.Forgot == "" && c.to == nil) {
			step.Lanes[name] = kept(c.facts.Lanes[name])
		}
	}
	for name := range c.facts.Lanes {
		if _, running := step.Shown[name]; c.facts.Broadcast && !running {
			note = "a member that it moved is no longer running, and stays"
		}
	}
	step.Note = note
	o.Steps = append(o.Steps, step)
	return nil
}

func (s *Service) changes(operation string) ([]change, error) {
	var all []change
	index := map[groups.QueueRef]int{}
	for d, err := range s.Journal.All(journal.Query{Operation: operation}) {
		if err != nil {
			return nil, err
		}
		if !journal.Moves(&d) {
			continue
		}
		c := change{QueueRef: groups.QueueRef{Topic: d.Topic, Queue: *d.Queue}, from: d.From, to: d.To, commit: d.Kind == decision.Commit}
		if i, seen := index[c.QueueRef]; seen {
			all[i].to, all[i].facts.LanesTo = d.To, nil
			continue
		}
		if d.From != nil && !c.commit && d.Facts != nil {
			if err := json.Unmarshal(d.Facts, &c.facts); err != nil {
				return nil, fmt.Errorf("the facts of %s: %w", d.ID, err)
			}
		}
		index[c.QueueRef], all = len(all), append(all, c)
	}
	return all, nil
}
