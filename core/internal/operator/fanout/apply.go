package fanout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/tidemarkmq/tidemark/core/internal/operator/resets"
	"github.com/tidemarkmq/tidemark/core/internal/operator/resolve"
	"github.com/tidemarkmq/tidemark/internal/adminapi"
)

// outcome is how a move ended. It answers whoever applies it again.
type outcome struct {
	Wish    wish            `json:"wish"`
	Plan    adminapi.Plan   `json:"plan,omitzero"`     // without its moves
	Refusal *adminapi.Error `json:"refusal,omitempty"` // why it was taken back
}

func (s *Service) outcomes() resets.Shelf[outcome] {
	return resets.Shelf[outcome]{Store: s.Store, Prefix: "move/outcome/"}
}

// Apply carries out exactly what a preview showed, or nothing. It does so once, however often it is called.
// If the group has moved so that it must refuse, the refusal has a new preview.
// To a token that has a scope, a preview that was not made under that same scope does not exist.
func (s *Service) Apply(ctx context.Context, id, by string) (adminapi.Plan, error) {
	if scope := scopeOf(ctx); scope != nil {
		if w, err := s.wishOf(id); err != nil {
			return adminapi.Plan{}, err
		} else if !scope.Covers(w.Request.Scope) {
			return adminapi.Plan{}, noPreview(id)
		}
	}
	return s.forOperator(ctx, id, func(ctx context.Context) (adminapi.Plan, error) { return s.resume(ctx, id, by) })
}

// wishOf looks for a move at each of its stages in their order, so it finds one that is passing from one to the next.
func (s *Service) wishOf(id string) (wish, error) {
	if m, err := s.previews.get(id); err == nil {
		return m.Wish, nil
	}
	if p, err := s.unfinished.get(s.Store, id); err != nil {
		return wish{}, err
	} else if p != nil {
		return p.Wish, nil
	}
	o, err := s.outcomes().Get(id)
	if o == nil {
		return wish{}, cmp.Or(err, noPreview(id))
	}
	return o.Wish, err
}

// resume takes a move on from wherever it stands.
func (s *Service) resume(ctx context.Context, id, by string) (adminapi.Plan, error) {
	p, err := s.unfinished.get(s.Store, id)
	if err != nil {
		return adminapi.Plan{}, err
	} else if p != nil {
		return s.advance(ctx, id, p)
	}
	switch o, err := s.outcomes().Get(id); {
	case err != nil:
		return adminapi.Plan{}, err
	case o != nil && o.Refusal != nil:
		return adminapi.Plan{}, stale{o.Refusal, o.Wish}
	case o != nil:
		o.Plan.Repeated = true
		return o.Plan, nil
	case by == "":
		return adminapi.Plan{}, errors.New("the move could not be begun") // only an operator begins one
	}
	m, err := s.previews.get(id)
	if err == nil {
		err = s.check(ctx, m)
	}
	if err != nil {
		return adminapi.Plan{}, err
	}
	return s.start(ctx, id, m, by)
}

// stale is a broker's refusal of its part of a wish.
type stale struct {
	refusal *adminapi.Error
	wish    wish
}

func (e stale) Error() string { return e.refusal.Message }

// forOperator has work go on even if the operator hangs up. To a conflict it adds what the same wish would do now.
func (s *Service) forOperator(ctx context.Context, id string, work func(context.Context) (adminapi.Plan, error)) (adminapi.Plan, error) {
	plan, err := s.alone(id, func() (adminapi.Plan, error) { return work(context.WithoutCancel(ctx)) })
	e, refused := errors.AsType[stale](err)
	if !refused {
		return plan, err
	}
	refusal := *e.refusal
	if refusal.Status == http.StatusConflict {
		if m, err := s.plan(ctx, e.wish, false); err == nil {
			refusal.Plan = new(s.previews.keep(m))
		}
	}
	return plan, &refusal
}

// alone lets only one caller at a time work on a move.
func (s *Service) alone(id string, work func() (adminapi.Plan, error)) (adminapi.Plan, error) {
	result, err, _ := s.working.Do(id, func() (any, error) { return work() })
	return result.(adminapi.Plan), err
}

// check asks every broker whether it would do its part, so that a move seldom has to be taken back.
func (s *Service) check(ctx context.Context, m move) error {
	answers, missed := s.askParts(ctx, m.Parts, request{Verb: apply})
	for _, a := range answers {
		if a.Refusal != nil {
			refusal := m.Wish.named(a)
			refusal.Message = "nothing was moved: " + refusal.Message
			return stale{refusal, m.Wish}
		}
	}
	if missed != nil {
		return nowhere(nil, missed)
	}
	return nil
}

// askParts sends each broker r, with its own order.
func (s *Service) askParts(ctx context.Context, parts []part, r request) ([]answer, []adminapi.Unreached) {
	brokers := make([]string, len(parts))
	for i, p := range parts {
		brokers[i] = p.Broker
	}
	return s.askEach(ctx, brokers, func(i int) request {
		own := r
		own.Order = parts[i].Order
		return own
	})
}

// order works out this broker's part of a wish.
func (s *Service) order(r request) (resets.Order, error) {
	switch r.Verb {
	case planReset:
		if r.Reset.ToGroup != "" && !r.Scope.HasGroup(r.Reset.ToGroup) {
			return resets.Order{}, r.Scope.CheckGroup(r.Reset.ToGroup)
		}
		if err := resolve.TopicOf(s.Resets.Consumers, r.Scope, r.Name, r.Reset.Topic); err != nil {
			return resets.Order{}, err
		}
		return s.Resets.Reset(r.Name, r.Reset)
	case planUndo:
		return s.Resets.Undo(r.Parts[s.Broker])
	case planDelete:
		return s.Resets.Delete(r.Name)
	}
	return s.Resets.Forget(r.Name, r.Forget)
}

func unreachedText(list []adminapi.Unreached) string {
	var texts []string
	for _, u := range list {
		texts = append(texts, fmt.Sprintf("%s (%s)", u.Broker, u.Error))
	}
	return strings.Join(texts, ", ")
}
