package fanout

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/tidemarkmq/tidemark/core/internal/base/telemetry"
	"github.com/tidemarkmq/tidemark/core/internal/operator/resets"
	"github.com/tidemarkmq/tidemark/internal/adminapi"
)

// wish is an operator's request, and the brokers that it is for.
type wish struct {
	Request request  `json:"request"`
	Brokers []string `json:"brokers"`
	Several bool     `json:"several,omitempty"` // the cluster has more than one, so answers name theirs

	Unmet []adminapi.Unreached `json:"unmet,omitempty"` // set if it is for all brokers, and Brokers may lack some
}

// move is a wish in exact offsets.
type move struct {
	Wish    wish                 `json:"wish"`
	Group   string               `json:"group"`
	Parts   []part               `json:"parts"`
	LeftOut []adminapi.Unreached `json:"left_out,omitempty"`
	Notes   []string             `json:"notes,omitempty"`
	By      string               `json:"by,omitempty"`     // once it is applied
	Caller  telemetry.Caller     `json:"caller,omitempty"` // likewise, so that a part that is done late joins the trace too
}

// part is one broker's.
type part struct {
	Broker string        `json:"broker"`
	Order  resets.Order  `json:"order"`
	Plan   adminapi.Plan `json:"plan"` // as previewed, until it is carried out

	undoable bool
}

// Reset previews or makes a move on all of a group's brokers, or on the one that r names.
// A queue's number means nothing across brokers, so alone it is taken for this broker's.
func (s *Service) Reset(ctx context.Context, group string, r adminapi.ResetRequest, by string) (adminapi.Plan, error) {
	w := s.everywhere(ctx, request{Verb: planReset, Name: group, Reset: r})
	if r.Broker != "" || r.Queue != nil {
		only := cmp.Or(r.Broker, s.Broker)
		if !slices.Contains(w.Brokers, only) {
			absent := adminapi.NotFound("the cluster has no Tidemark called %.127q, only %.500v", only, w.Brokers)
			return adminapi.Plan{}, nowhere([]answer{{Refusal: s.Classify(absent)}}, w.Unmet)
		}
		w.Brokers, w.Unmet = []string{only}, nil
	}
	return s.grant(ctx, w, r.Execute, by)
}

// Delete previews or deletes a group on all brokers.
func (s *Service) Delete(ctx context.Context, group string, execute bool, by string) (adminapi.Plan, error) {
	return s.grant(ctx, s.everywhere(ctx, request{Verb: planDelete, Name: group}), execute, by)
}

// ForgetPart previews or drops a group's topic or lane on all brokers.
func (s *Service) ForgetPart(ctx context.Context, group string, r adminapi.ForgetRequest, by string) (adminapi.Plan, error) {
	return s.grant(ctx, s.everywhere(ctx, request{Verb: planForget, Name: group, Forget: r}), r.Execute, by)
}

// Undo previews or undoes the operation of a decision, which any broker may have made, wherever it moved a position.
func (s *Service) Undo(ctx context.Context, id string, execute bool, by string) (adminapi.Plan, error) {
	w, find := s.everywhere(ctx, request{Verb: planUndo}), request{Verb: findParts, Name: id, Scope: scopeOf(ctx)}
	answers, missed := s.ask(ctx, w.Brokers[:1], find)
	if answers[0].absent() {
		answers, missed = s.ask(ctx, w.Brokers, find)
	}
	at := slices.IndexFunc(answers, func(a answer) bool { return a.Refusal == nil })
	if at < 0 {
		return adminapi.Plan{}, nowhere(answers, append(missed, w.Unmet...))
	}
	w.Request.Parts, w.Brokers, w.Unmet = answers[at].Parts, slices.Sorted(maps.Keys(answers[at].Parts)), nil
	for _, broker := range w.Brokers {
		if w.Request.Parts[broker] == pending {
			return adminapi.Plan{}, adminapi.Conflict("%s cannot be undone until %s has done its part, or has been forgotten; a reset can move the group meanwhile", id, broker)
		}
	}
	return s.grant(ctx, w, execute, by)
}

func (s *Service) everywhere(ctx context.Context, r request) wish {
	brokers, unmet := s.everyone(ctx)
	r.Scope = scopeOf(ctx)
	return wish{Request: r, Brokers: brokers, Several: len(brokers) > 1, Unmet: unmet}
}

// grant plans a wish on all its brokers first, so that what one would refuse moves nothing on any.
func (s *Service) grant(ctx context.Context, w wish, execute bool, by string) (adminapi.Plan, error) {
	// The counts of a move that is made at once are taken when it is made.
	local := execute && slices.Equal(w.Brokers, []string{s.Broker})
	m, err := s.plan(ctx, w, local)
	switch {
	case err != nil:
		return adminapi.Plan{}, err
	case !execute:
		return s.previews.keep(m), nil
	case local:
		if m.Parts[0].Plan, err = s.Resets.Apply(ctx, m.Parts[0].Order, by); err != nil {
			return adminapi.Plan{}, err
		}
		return m.join(), nil
	}
	id := newID()
	return s.forOperator(ctx, id, func(ctx context.Context) (adminapi.Plan, error) { return s.start(ctx, id, m, by) })
}

func (s *Service) plan(ctx context.Context, w wish, uncounted bool) (move, error) {
	r := w.Request
	r.Uncounted = uncounted
	answers, missed := s.ask(ctx, w.Brokers, r)
	missed = append(missed, w.Unmet...)
	m := move{Wish: w, LeftOut: missed}
	if r.Verb != planUndo && r.Reset.Broker == "" && r.Reset.Queue == nil {
		m.Notes = s.apacheNotes()
	}
	for _, a := range answers {
		switch {
		case a.Refusal == nil:
			m.Group, m.Parts = a.Order.Group, append(m.Parts, part{Broker: a.broker, Order: a.Order, Plan: a.Plan})
		case a.absent() && r.Verb != planUndo, r.Reset.Waiting && a.Refusal.Status == http.StatusConflict:
		case w.Several:
			return m, w.named(a)
		}
	}
	if m.Parts == nil {
		return m, nowhere(answers, missed)
	}
	return m, nil
}

// named gives a broker's refusal as the operator is to read it.
func (w wish) named(a answer) *adminapi.Error {
	refusal := *a.Refusal
	if w.Several {
		refusal.Message = a.broker + ": " + refusal.Message
	}
	return &refusal
}

// join makes one plan of the brokers' plans.
func (m move) join() adminapi.Plan {
	plan := adminapi.Plan{Group: m.Group, Target: m.Parts[0].Plan.Target, Moves: []adminapi.Move{}, Unreached: m.LeftOut, Notes: slices.Clone(m.Notes)}
	for _, p := range m.Parts {
		for _, move := range p.Plan.Moves {
			if m.Wish.Several {
				move.Broker = p.Broker
			}
			plan.Moves = append(plan.Moves, move)
		}
		for _, note := range p.Plan.Notes {
			if !slices.Contains(plan.Notes, note) {
				plan.Notes = append(plan.Notes, note)
			}
		}
		plan.Executed, plan.Operation = plan.Executed || p.Plan.Executed, cmp.Or(plan.Operation, p.Plan.Operation)
	}
	plan.Sum()
	return plan
}
