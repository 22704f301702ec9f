package consume

import (
	"context"
	"errors"
	"fmt"

	"github.com/tidemarkmq/tidemark/core/internal/groups"
	"github.com/tidemarkmq/tidemark/core/internal/journal"
	"github.com/tidemarkmq/tidemark/internal/decision"
	"github.com/tidemarkmq/tidemark/pluginapi"
)

// ask puts one question to the group's policy, and hands the rules its answer.
func (g *group) ask(call groups.Call) {
	s := g.service
	policy := s.Policies.For(g.name)
	var op *journal.Operation
	var err error
	switch call := call.(type) {
	case *groups.StartCall:
		op = s.Journal.Begin(decision.Start, g.name)
		var starts []pluginapi.Start
		starts, err = s.resolveStart(op.Context(), s.Policies, policy, call.Facts)
		g.mu.Lock()
		g.rules.Started(call, policy, starts, err)
	case *groups.RecoverCall:
		kind := decision.Correct
		if call.Facts.Request == pluginapi.CommitRequest {
			kind = decision.Commit
		}
		op = s.Journal.Begin(kind, g.name)
		var answer pluginapi.Recovery
		answer, err = s.Policies.Recover(op.Context(), policy, call.Facts)
		g.mu.Lock()
		g.rules.Recovered(call, policy, answer, err)
	case *groups.MergeCall:
		op = s.Journal.Begin(decision.Merge, g.name)
		var plan pluginapi.Plan
		plan, err = s.Policies.Merge(op.Context(), policy, call.Facts)
		g.mu.Lock()
		err = errors.Join(err, g.rules.Merged(call, policy, plan, err))
	}
	defer g.unlock()
	if err == nil {
		g.lastFail = ""
		g.act(op)
		return
	}
	op.End(err)
	if g.lastFail == "" {
		s.Logger.Warn("a group waits for its policy", "group", g.name, "error", err)
	}
	g.lastFail = err.Error()
}

// Starter is the part of Policies that a preview needs.
type Starter interface {
	ResolveStart(ctx context.Context, name string, f pluginapi.StartFacts) ([]pluginapi.Start, error)
}

// resolveStart completes facts in place, asks, and turns each time in the answers into an offset.
func (s *Service) resolveStart(ctx context.Context, p Starter, policy string, facts pluginapi.StartFacts) ([]pluginapi.Start, error) {
	for i := range facts.Queues {
		if q := &facts.Queues[i]; q.Min < q.Max {
			q.Oldest, q.Newest, q.BytesSince = s.Store.Queue(facts.Topic, q.ID).Age()
		}
	}
	starts, err := p.ResolveStart(ctx, policy, facts)
	if err != nil {
		return nil, err
	}
	for i, start := range starts {
		if start.Kind == pluginapi.StartAtTime {
			if starts[i].Offset, err = s.Store.Queue(facts.Topic, start.Queue).Search(start.Time); err != nil {
				return nil, fmt.Errorf("look up the time that policy %s gave: %w", policy, err)
			}
		}
	}
	return starts, nil
}

// Preview asks a policy where a group would start on each queue of a topic if it
// had no position there. It stores nothing. An empty client stands for the group's own.
func (s *Service) Preview(ctx context.Context, p Starter, policy, name, topic string, client pluginapi.Client) (pluginapi.StartFacts, []pluginapi.Start, error) {
	if _, err := s.Topics.Find(topic); err != nil {
		return pluginapi.StartFacts{}, nil, err
	}
	var facts pluginapi.StartFacts
	if g := s.find(name); g != nil {
		facts = g.rules.StartFacts(topic, client)
		g.unlock()
	} else {
		facts = groups.New(name, world{s}).StartFacts(topic, client)
	}
	starts, err := s.resolveStart(ctx, p, policy, facts)
	return facts, starts, err
}
