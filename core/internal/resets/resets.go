// Package resets moves groups for an operator. It works out a plan, which is the
// preview, and carries that same plan out if asked to.
package resets

import (
	"github.com/tidemarkmq/tidemark/core/internal/consume"
	"github.com/tidemarkmq/tidemark/core/internal/groups"
	"github.com/tidemarkmq/tidemark/core/internal/history"
	"github.com/tidemarkmq/tidemark/core/internal/journal"
	"github.com/tidemarkmq/tidemark/core/internal/names"
	"github.com/tidemarkmq/tidemark/core/internal/topics"
	"github.com/tidemarkmq/tidemark/internal/adminapi"
)

// Service is safe for concurrent use. All of its fields are required.
type Service struct {
	Topics    *topics.Registry
	Consumers *consume.Service
	Journal   *journal.Journal
	History   *history.Recorder
}

// plan is an adminapi.Plan with what it takes to carry it out.
type plan struct {
	adminapi.Plan
	targets []groups.Target // one for each move
}

func newPlan(group, target string) *plan {
	return &plan{Plan: adminapi.Plan{Group: group, Target: target, Moves: []adminapi.Move{}}}
}

func (p *plan) add(q groups.QueueStatus, t groups.Target, note string) {
	m := adminapi.Move{Topic: t.Topic, Queue: q.ID, Min: q.Min, Max: q.Max, To: &t.Offset, Note: note}
	if q.Started {
		m.From = &q.Offset
	}
	count(&m, q.Offset)
	p.Moves, p.targets = append(p.Moves, m), append(p.targets, t)
}

// count sets what a move replays or skips, of the messages that are kept.
func count(m *adminapi.Move, from int64) {
	from = max(from, m.Min)
	m.Replayed, m.Skipped = max(from-*m.To, 0), max(*m.To-from, 0)
}

func (p *plan) summed() adminapi.Plan {
	for _, m := range p.Moves {
		p.Replayed, p.Skipped = p.Replayed+m.Replayed, p.Skipped+m.Skipped
	}
	return p.Plan
}

func (s *Service) finish(p *plan, execute bool, by, reason string) (adminapi.Plan, error) {
	if !execute {
		return p.summed(), nil
	}
	s.History.Mark(p.Group)
	decisions, err := s.Consumers.Reset(p.Group, p.targets, by, reason)
	if err != nil {
		return adminapi.Plan{}, err
	}
	s.History.Mark(p.Group)
	// A running group may have gone on since the plan was made.
	from := map[groups.QueueRef]*int64{}
	for _, d := range decisions {
		if d.Queue != nil {
			p.Operation, from[groups.QueueRef{Topic: d.Topic, Queue: *d.Queue}] = d.Operation, d.From
		}
	}
	for i := range p.Moves {
		m := &p.Moves[i]
		if m.From = from[groups.QueueRef{Topic: m.Topic, Queue: m.Queue}]; m.From != nil {
			count(m, *m.From)
		}
	}
	p.Executed = true
	return p.summed(), nil
}

// queuesOf gives where g stands on each queue of t. If it has not subscribed, that is at the end.
func queuesOf(g consume.GroupStatus, t *topics.Topic) []groups.QueueStatus {
	status, _ := g.Topic(t.Name)
	queues := status.Queues[:min(len(status.Queues), len(t.Queues))]
	for id := len(queues); id < len(t.Queues); id++ {
		lo, hi := t.Queues[id].Range()
		queues = append(queues, groups.QueueStatus{ID: id, Min: lo, Max: hi, Offset: hi})
	}
	return queues
}

// Delete removes a group's positions and settings. Its retries and dead letters stay.
func (s *Service) Delete(group string, execute bool, by string) (adminapi.Plan, error) {
	g, err := names.Group(s.Consumers, group)
	if err != nil {
		return adminapi.Plan{}, err
	}
	p := newPlan(group, "no position")
	for _, t := range g.Topics {
		for _, q := range t.Queues {
			if q.Started {
				p.Moves = append(p.Moves, adminapi.Move{
					Topic: t.Name, Queue: q.ID, Min: q.Min, Max: q.Max, From: &q.Offset, Skipped: q.Lag(),
				})
			}
		}
	}
	p.Notes = []string{"Its settings go too, and undo brings back only the positions. Its retry and dead-letter topics stay."}
	if len(g.Members) > 0 {
		p.Notes = append(p.Notes, "The group is running: its members will start again as a new group would.")
	}
	if !execute {
		return p.summed(), nil
	}
	s.History.Mark(group)
	decisions, err := s.Consumers.Delete(group, by)
	if err == nil {
		err = s.Consumers.Settings.Delete(group)
	}
	if p.Executed = true; len(decisions) > 0 {
		p.Operation = decisions[0].Operation
	}
	return p.summed(), err
}
