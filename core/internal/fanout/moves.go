package fanout

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/tidemarkmq/tidemark/internal/adminapi"
)

// Reset previews or makes a move on all of a group's brokers, or on the one that r names.
// A queue's number means nothing across brokers, so alone it is taken for this broker's.
func (s *Service) Reset(ctx context.Context, group string, r adminapi.ResetRequest, by string) (adminapi.Plan, error) {
	brokers := s.everyone(ctx)
	several := len(brokers) > 1
	if r.Broker != "" || r.Queue != nil {
		if r.Broker = cmp.Or(r.Broker, s.Broker); !slices.Contains(brokers, r.Broker) {
			return adminapi.Plan{}, adminapi.NotFound("the cluster has no Tidemark called %.127q, only %.500v", r.Broker, brokers)
		}
		brokers = []string{r.Broker}
	}
	return s.move(ctx, brokers, several, request{Verb: reset, Name: group, Reset: r, By: by}, r.Execute)
}

// Delete previews or deletes a group on all brokers.
func (s *Service) Delete(ctx context.Context, group string, execute bool, by string) (adminapi.Plan, error) {
	brokers := s.everyone(ctx)
	return s.move(ctx, brokers, len(brokers) > 1, request{Verb: deleteGroup, Name: group, By: by}, execute)
}

// Undo previews or undoes the operation of a decision, which any broker may have made, wherever it moved a position.
func (s *Service) Undo(ctx context.Context, id string, execute bool, by string) (adminapi.Plan, error) {
	brokers, find := s.everyone(ctx), request{Verb: findParts, Name: id}
	answers, missed := s.ask(ctx, brokers[:1], find)
	if answers[0].absent() {
		answers, missed = s.ask(ctx, brokers, find)
	}
	at := slices.IndexFunc(answers, func(a answer) bool { return a.Refusal == nil })
	if at < 0 {
		return adminapi.Plan{}, nowhere(answers, missed)
	}
	all := answers[at].Parts
	return s.move(ctx, slices.Sorted(maps.Keys(all)), len(brokers) > 1, request{Verb: undo, Parts: all, By: by}, execute)
}

// move previews r everywhere first, so that what one broker would refuse moves nothing on any.
func (s *Service) move(ctx context.Context, brokers []string, several bool, r request, execute bool) (adminapi.Plan, error) {
	r.Execute = execute && len(brokers) == 1
	answers, missed := s.ask(ctx, brokers, r)
	var willing []answer
	for _, a := range answers {
		switch {
		case a.Refusal == nil:
			willing = append(willing, a)
		case a.absent() && r.Verb != undo, r.Reset.Waiting && a.Refusal.Status == http.StatusConflict:
		case several:
			return adminapi.Plan{}, &adminapi.Error{Status: a.Refusal.Status, Message: a.broker + ": " + a.Refusal.Message}
		}
	}
	if willing == nil {
		return adminapi.Plan{}, nowhere(answers, missed)
	}
	if execute && !r.Execute {
		ctx = context.WithoutCancel(ctx) // once begun it is finished, even if the operator hangs up
		made, failed, err := s.execute(ctx, willing, r)
		if err != nil {
			return adminapi.Plan{}, err
		}
		willing, missed = made, append(missed, failed...)
	}
	plan := join(willing, several)
	plan.Notes, plan.Unreached = append(plan.Notes, s.link(ctx, willing)...), missed
	return plan, nil
}

// execute has the brokers that previewed r make it. The error says that none did.
func (s *Service) execute(ctx context.Context, previews []answer, r request) (made []answer, failed []adminapi.Unreached, _ error) {
	var brokers []string
	for _, a := range previews {
		brokers = append(brokers, a.broker)
	}
	r.Execute = true
	answers, lost := s.ask(ctx, brokers, r)
	for i := range lost {
		lost[i].Error += "; it may or may not have moved the group"
	}
	var refused []adminapi.Unreached
	for _, a := range answers {
		if a.Refusal == nil {
			made = append(made, a)
		} else {
			refused = append(refused, a.refused())
		}
	}
	if made == nil {
		return nil, nil, nowhere(answers, lost)
	}
	return made, append(lost, refused...), nil
}

// join makes one plan of the brokers' plans. With several, each move names its broker.
func join(answers []answer, several bool) adminapi.Plan {
	first := answers[0].Plan
	plan := adminapi.Plan{Group: first.Group, Target: first.Target, Executed: first.Executed, Moves: []adminapi.Move{}}
	for _, a := range answers {
		for _, m := range a.Plan.Moves {
			if several {
				m.Broker = a.broker
			}
			plan.Moves = append(plan.Moves, m)
		}
		for _, note := range a.Plan.Notes {
			if !slices.Contains(plan.Notes, note) {
				plan.Notes = append(plan.Notes, note)
			}
		}
		plan.Replayed, plan.Skipped = plan.Replayed+a.Plan.Replayed, plan.Skipped+a.Plan.Skipped
		plan.Operation = cmp.Or(plan.Operation, a.Plan.Operation)
	}
	return plan
}
