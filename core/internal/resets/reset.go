package resets

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidemarkmq/tidemark/core/internal/consume"
	"github.com/tidemarkmq/tidemark/core/internal/groups"
	"github.com/tidemarkmq/tidemark/core/internal/names"
	"github.com/tidemarkmq/tidemark/core/internal/topics"
	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/message"
)

const maxNote = 512

// Reset previews or makes a move. by says who asked.
func (s *Service) Reset(group string, r adminapi.ResetRequest, by string) (adminapi.Plan, error) {
	g, err := names.Group(s.Consumers, group)
	if err != nil && r.New {
		g, err = consume.GroupStatus{}, message.CheckGroup(group)
	}
	if err != nil {
		return adminapi.Plan{}, err
	}
	if len(r.Note) > maxNote {
		return adminapi.Plan{}, adminapi.Invalid("the note has %d bytes, and the limit is %d", len(r.Note), maxNote)
	}
	to, err := s.target(group, r)
	if err != nil {
		return adminapi.Plan{}, err
	}
	chosen, err := s.topicsFor(g, r)
	if err != nil {
		return adminapi.Plan{}, err
	}
	p := newPlan(group, to.words)
	p.Notes = to.notes
	for _, t := range chosen {
		queues := slices.DeleteFunc(queuesOf(g, t), func(q groups.QueueStatus) bool {
			return r.Queue != nil && *r.Queue != q.ID || r.Waiting && !q.Waiting
		})
		if err := p.addTopic(t, queues, to, r.Expect); err != nil {
			return adminapi.Plan{}, err
		}
	}
	verb := "reset"
	switch {
	case len(p.Moves) == 0 && r.Waiting:
		return adminapi.Plan{}, adminapi.Conflict("group %s is not waiting for an operator there", group)
	case len(p.Moves) == 0:
		return adminapi.Plan{}, adminapi.Conflict("no queue can be moved to %s: there is no such position", to.words)
	case r.Waiting:
		verb = "released"
	}
	reason := fmt.Sprintf("%s %s the group to %s", by, verb, to.words)
	if note := strings.TrimSpace(r.Note); note != "" {
		reason += ": " + note
	}
	if slices.ContainsFunc(g.Members, func(m groups.Member) bool { return m.Broadcast }) {
		p.Notes = append(p.Notes, "Broadcasting members keep their own offsets, and do not move.")
	}
	return s.finish(p, r.Execute, by, reason)
}

func (s *Service) topicsFor(g consume.GroupStatus, r adminapi.ResetRequest) ([]*topics.Topic, error) {
	var (
		subscribed []string
		all        []*topics.Topic
	)
	for _, status := range g.Topics {
		if t := s.Topics.Get(status.Name); t != nil {
			subscribed, all = append(subscribed, t.Name), append(all, t)
		}
	}
	if r.Topic == "" && r.Waiting {
		return all, nil
	}
	t, err := names.Topic(s.Topics, r.Topic)
	if err == nil {
		err = names.CheckQueue(t, r.Queue)
	}
	switch {
	case err != nil:
		return nil, err
	case !r.New && len(subscribed) > 0 && !slices.Contains(subscribed, t.Name):
		return nil, adminapi.NotFound("group %s has not subscribed to %s, only to %.500s; to place it there all the same, use --new",
			g.Name, t.Name, strings.Join(subscribed, ", "))
	}
	return []*topics.Topic{t}, nil
}

func (p *plan) addTopic(t *topics.Topic, queues []groups.QueueStatus, to target, expect *int64) error {
	if len(queues) == 0 {
		return nil
	}
	offsets, err := to.offsets(t, queues)
	if err != nil {
		return err
	}
	var left []int
	for _, q := range queues {
		wanted, ok := offsets[q.ID]
		switch {
		case !ok:
			left = append(left, q.ID)
			continue
		case expect != nil && !q.Started:
			return adminapi.Conflict("the group has no position on queue %d of %s, where %d was expected", q.ID, t.Name, *expect)
		case expect != nil && q.Offset != *expect:
			return adminapi.Conflict("the group is at %d on queue %d of %s, not at the expected %d", q.Offset, q.ID, t.Name, *expect)
		}
		note := ""
		if wanted < q.Min {
			note = fmt.Sprintf("%d is before the oldest kept message", wanted)
		} else if wanted > q.Max {
			note = fmt.Sprintf("%d is beyond the end", wanted)
		}
		p.add(q, groups.Target{Topic: t.Name, Queue: q.ID, Offset: min(max(wanted, q.Min), q.Max), Expect: expect}, note)
	}
	if left != nil {
		p.Notes = append(p.Notes, fmt.Sprintf("Queues %v of %s stay as they are: there is no such position on them.", left, t.Name))
	}
	return nil
}
