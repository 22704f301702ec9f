package replay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tidemarkmq/tidemark/internal/decision"
	"github.com/tidemarkmq/tidemark/pluginapi"
)

// question is the decisions that came from one call to a policy.
type question []decision.Decision

// byPolicy reports whether a policy made d, so that another can be asked.
func byPolicy(d *decision.Decision) bool {
	switch d.Kind {
	case decision.Start, decision.Correct, decision.Commit, decision.Merge:
		return d.Policy != decision.ByCore && d.Policy != decision.ByOperator
	}
	return false
}

// grouper puts decisions, given oldest first, back together as questions.
type grouper struct {
	open   question
	queues map[int]bool // of open
}

// add returns the question that d shows to be complete, if any.
func (g *grouper) add(d decision.Decision) (complete question) {
	if !g.continues(&d) {
		complete = g.flush()
	}
	g.open = append(g.open, d)
	if d.Queue != nil {
		if g.queues == nil {
			g.queues = map[int]bool{}
		}
		g.queues[*d.Queue] = true
	}
	return complete
}

func (g *grouper) continues(d *decision.Decision) bool {
	if len(g.open) == 0 || d.Kind != decision.Start || d.Queue == nil || g.queues[*d.Queue] {
		return false
	}
	first := &g.open[0]
	return first.Kind == d.Kind && first.Operation == d.Operation && first.Group == d.Group && first.Topic == d.Topic
}

func (g *grouper) flush() question {
	q := g.open
	*g = grouper{}
	return q
}

// ask sets the Shadow of each decision in q to the policy's answer, or to why there is none.
func (r *Replayer) ask(ctx context.Context, policy string, q question) (err error) {
	switch d := &q[0]; d.Kind {
	case decision.Start:
		err = r.askStart(ctx, policy, q)
	case decision.Merge:
		d.Shadow, err = r.askMerge(ctx, policy, d)
	default:
		d.Shadow, err = r.askRecover(ctx, policy, d)
	}
	for i := range q {
		if err != nil {
			q[i].Shadow = &decision.Shadow{Error: err.Error()}
		}
		q[i].Shadow.Policy = policy
	}
	return err
}

// errRecord marks a fault of the record, and not of the policy.
var errRecord = errors.New("the decision's record is incomplete")

func read[T any](document json.RawMessage) (v T, err error) {
	if err := json.Unmarshal(document, &v); err != nil {
		return v, fmt.Errorf("%w: %w", errRecord, err)
	}
	return v, nil
}

func (r *Replayer) askStart(ctx context.Context, policy string, q question) error {
	var facts pluginapi.StartFacts
	for i := range q {
		part, err := read[pluginapi.StartFacts](q[i].Facts)
		switch {
		case err != nil:
			return err
		case len(part.Queues) != 1:
			return fmt.Errorf("%w: it has the facts of %d queues", errRecord, len(part.Queues))
		case i == 0:
			facts = part
		default:
			facts.Queues = append(facts.Queues, part.Queues[0])
		}
	}
	starts, err := r.policies.ResolveStart(ctx, policy, facts)
	if err != nil {
		return err
	}
	for i, start := range starts {
		if q[i].Shadow, err = r.judgeStart(&q[i], &facts, facts.Queues[i], start); err != nil {
			return err
		}
	}
	return nil
}

func (r *Replayer) askRecover(ctx context.Context, policy string, d *decision.Decision) (*decision.Shadow, error) {
	facts, err := read[pluginapi.RecoverFacts](d.Facts)
	if err != nil {
		return nil, err
	}
	recovery, err := r.policies.Recover(ctx, policy, facts)
	if err != nil {
		return nil, err
	}
	return judgeRecovery(d, &facts, recovery), nil
}

func (r *Replayer) askMerge(ctx context.Context, policy string, d *decision.Decision) (*decision.Shadow, error) {
	facts, err := read[pluginapi.MergeFacts](d.Facts)
	if err != nil {
		return nil, err
	}
	recorded, err := read[pluginapi.Plan](d.Plan)
	if err != nil {
		return nil, err
	}
	plan, err := r.policies.Merge(ctx, policy, facts)
	if err != nil {
		return nil, err
	}
	return judgePlan(recorded, plan)
}
