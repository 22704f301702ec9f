package resets

import (
	"encoding/json"
	"fmt"

	"github.com/tidemarkmq/tidemark/core/internal/groups"
	"github.com/tidemarkmq/tidemark/core/internal/journal"
	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/decision"
)

// change is an operation's whole effect on one queue.
type change struct {
	groups.QueueRef
	from, to *int64
	lanes    map[string]int64
}

// Undo previews or puts back every position that a decision's operation moved, or none.
func (s *Service) Undo(id string, execute bool, by string) (adminapi.Plan, error) {
	d, err := s.Journal.Get(id)
	if err != nil {
		return adminapi.Plan{}, err
	}
	changes, err := s.changes(d.Operation)
	if err != nil {
		return adminapi.Plan{}, err
	}
	g, _ := s.Consumers.Status(d.Group) // a deleted group has no positions
	p := newPlan(d.Group, fmt.Sprintf("where it was before %s %s", d.Kind, d.Operation))
	queues, firsts := map[string][]groups.QueueStatus{}, 0
	for _, c := range changes {
		if t := s.Topics.Get(c.Topic); t != nil && queues[c.Topic] == nil {
			queues[c.Topic] = queuesOf(g, t)
		}
		switch {
		case c.from == nil:
			firsts++
		case c.to != nil && *c.to == *c.from && c.lanes == nil:
		case c.Queue >= len(queues[c.Topic]):
			return adminapi.Plan{}, adminapi.Conflict("%s cannot be undone: topic %s has been deleted, with its messages", d.Operation, c.Topic)
		default:
			if err := p.putBack(c, queues[c.Topic][c.Queue]); err != nil {
				return adminapi.Plan{}, adminapi.Conflict("%s cannot be undone: %v", d.Operation, err)
			}
		}
	}
	switch {
	case len(p.Moves) == 0 && firsts > 0:
		return adminapi.Plan{}, adminapi.Conflict("%s cannot be undone: it was the group's first start, so there is no earlier position; "+
			"move the group with: broker reset %s --topic %s --to ...", d.Operation, d.Group, changes[0].Topic)
	case len(p.Moves) == 0:
		return adminapi.Plan{}, adminapi.Conflict("there is nothing to undo: %s %s moved no stored position", d.Kind, d.Operation)
	case firsts > 0:
		p.Notes = []string{fmt.Sprintf("On %d queues it was the group's first start. They have no earlier position, and stay as they are.", firsts)}
	}
	return s.finish(p, execute, by, fmt.Sprintf("%s undid %s %s", by, d.Kind, d.Operation))
}

func (p *plan) putBack(c change, q groups.QueueStatus) error {
	from, lowest := *c.from, *c.from
	for _, offset := range c.lanes {
		lowest = min(lowest, offset)
	}
	note := ""
	switch {
	case from < q.Min:
		return fmt.Errorf("retention, or the topic's deletion, has removed offsets %d to %d of queue %d of %s; "+
			"the nearest is: broker reset %s --topic %s --queue %d --to earliest", from, q.Min-1, q.ID, c.Topic, p.Group, c.Topic, q.ID)
	case from > q.Max:
		return fmt.Errorf("the group was at %d on queue %d of %s, which now ends at %d", from, q.ID, c.Topic, q.Max)
	case lowest < q.Min:
		note = fmt.Sprintf("a tag that was at %d goes to the oldest kept message", lowest)
	case q.Started && (c.to == nil || *c.to != q.Offset):
		note = "it has moved since"
	}
	p.add(q, groups.Target{Topic: c.Topic, Queue: c.Queue, Offset: from, Lanes: c.lanes}, note)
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
		queue := groups.QueueRef{Topic: d.Topic, Queue: *d.Queue}
		if i, seen := index[queue]; seen {
			all[i].to = d.To
			continue
		}
		var facts groups.MoveFacts
		if d.From != nil && d.Kind != decision.Commit && d.Facts != nil {
			if err := json.Unmarshal(d.Facts, &facts); err != nil {
				return nil, fmt.Errorf("the facts of %s: %w", d.ID, err)
			}
		}
		index[queue], all = len(all), append(all, change{queue, d.From, d.To, facts.Lanes})
	}
	return all, nil
}
