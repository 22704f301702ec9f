package fanout

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/base/telemetry"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/pause"
)

// A move is stored before any broker is asked to do its part, and stays stored until it has ended. Each
// broker is asked until it answers. If all agree, the move is finished. If one refuses, all are asked
// to take it back. A broker does each at most once, and refuses a part that it has taken back, so
// progress need not be stored: after a restart, asking them all again leads to the same end.
const (
	unfinishedPrefix = "move/unfinished/"
	maxUnfinished    = 64
	retryInterval    = 2 * time.Second
)

// progress is how far a move has got. Only the caller of Service.alone uses it.
type progress struct {
	move
	answered map[string]bool // the brokers that have done what is now asked of them
	refusal  *adminapi.Error // once set, the move is being taken back
	notes    []string        // on what could not be taken back
}

// unfinished has the moves that have begun and not ended.
type unfinished struct {
	mu       sync.Mutex
	moves    map[string]*progress // nil until loaded
	findings map[string]adminapi.Finding
}

// with runs use once the moves are loaded.
func (u *unfinished) with(db *store.Store, use func() error) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.moves == nil {
		moves := map[string]*progress{}
		err := db.Each(unfinishedPrefix, func(id string, value []byte) error {
			moves[id] = &progress{answered: map[string]bool{}}
			return json.Unmarshal(value, &moves[id].move)
		})
		if err != nil {
			return fmt.Errorf("load the unfinished moves: %w", err)
		}
		u.moves, u.findings = moves, map[string]adminapi.Finding{}
	}
	return use()
}

func (u *unfinished) get(db *store.Store, id string) (p *progress, err error) {
	err = u.with(db, func() error { p = u.moves[id]; return nil })
	return p, err
}

func (u *unfinished) remove(id string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.moves, id)
	delete(u.findings, id)
}

// Findings tells the doctor of the moves that wait for a broker.
func (s *Service) Findings() (list []adminapi.Finding) {
	u := &s.unfinished
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(u.findings)) {
		list = append(list, u.findings[id])
	}
	return list
}

// Run brings every move that stopped part-way to its end, until ctx ends.
func (s *Service) Run(ctx context.Context) {
	for ; ctx.Err() == nil; pause.For(ctx, retryInterval) {
		var ids []string
		// If they cannot be loaded, the next operator to move a group is told.
		_ = s.unfinished.with(s.Store, func() error { ids = slices.Sorted(maps.Keys(s.unfinished.moves)); return nil })
		for _, id := range ids {
			_, _ = s.alone(id, func() (adminapi.Plan, error) { return s.resume(ctx, id, "") }) // the log and the doctor tell how it stands
		}
	}
}

func (s *Service) start(ctx context.Context, id string, m move, by string) (adminapi.Plan, error) {
	m.By, m.Caller = by, telemetry.CallerOf(ctx)
	encoded, err := m.encode()
	if err != nil {
		return adminapi.Plan{}, err
	}
	p := &progress{move: m, answered: map[string]bool{}}
	if err := s.unfinished.with(s.Store, func() error {
		if len(s.unfinished.moves) >= maxUnfinished {
			return adminapi.Conflict("%d earlier moves still wait for other brokers, which is the limit; see: broker doctor", maxUnfinished)
		}
		s.unfinished.moves[id] = p
		return nil
	}); err != nil {
		return adminapi.Plan{}, err
	}
	if _, err := s.Store.Write(store.Entry{Changes: []store.Change{{Key: unfinishedPrefix + id, Value: encoded}}, Sync: true}); err != nil {
		s.unfinished.remove(id)
		return adminapi.Plan{}, err
	}
	s.previews.drop(id)
	return s.advance(ctx, id, p)
}

// advance asks once more of the brokers that have not answered, and says how the move stands.
func (s *Service) advance(ctx context.Context, id string, p *progress) (adminapi.Plan, error) {
	var waiting []adminapi.Unreached
	var notes []string
	if p.refusal == nil {
		before := len(p.answered)
		if waiting = s.round(ctx, p, request{Verb: apply, Name: id, Execute: true, By: p.By, Caller: p.Caller}); p.refusal == nil && (len(p.answered) > before || waiting == nil) {
			notes = s.link(ctx, p.Parts, waiting)
		}
	}
	if p.refusal != nil {
		waiting = s.round(ctx, p, request{Verb: takeBack, Name: id, By: p.By, Caller: p.Caller})
	}
	plan := p.join()
	plan.Executed, plan.Unfinished, plan.Notes = true, waiting, append(plan.Notes, notes...)
	end := outcome{Wish: p.Wish, Refusal: p.explain(waiting)}
	if waiting != nil {
		s.report(id, p, waiting)
	} else if err := s.end(id, end, plan); err != nil {
		return adminapi.Plan{}, err
	}
	if end.Refusal != nil {
		return adminapi.Plan{}, stale{end.Refusal, p.Wish}
	}
	return plan, nil
}

// round puts r to the brokers that have yet to do it, and gives those that still have not.
func (s *Service) round(ctx context.Context, p *progress, r request) []adminapi.Unreached {
	answers, waiting := s.askParts(ctx, slices.DeleteFunc(slices.Clone(p.Parts), func(part part) bool { return p.answered[part.Broker] }), r)
	for _, a := range answers {
		switch own := p.partOf(a.broker); {
		case a.Refusal != nil && (r.Verb == takeBack || a.Refusal.Status >= http.StatusInternalServerError):
			waiting = append(waiting, a.refused())
			continue
		case a.Refusal != nil:
			p.refusal = p.Wish.named(a)
		case r.Verb == takeBack && !a.Plan.Executed:
			p.notes = append(p.notes, a.Plan.Notes...)
		case a.Plan.Repeated:
			own.Plan.Operation, own.undoable = a.Plan.Operation, a.Undoable
		case r.Verb == apply:
			own.Plan, own.undoable = a.Plan, a.Undoable
		}
		p.answered[a.broker] = true
	}
	if r.Verb == apply && p.refusal != nil {
		clear(p.answered)
	}
	return s.stillExpected(p, waiting)
}

// stillExpected leaves out of the move each broker that has been forgotten, since it will never answer.
func (s *Service) stillExpected(p *progress, waiting []adminapi.Unreached) (expected []adminapi.Unreached) {
	known := append(s.Cluster.Others(), s.Broker)
	for _, u := range waiting {
		if slices.Contains(known, u.Broker) {
			expected = append(expected, u)
		} else {
			p.answered[u.Broker], p.partOf(u.Broker).Plan.Moves, p.LeftOut = true, nil, append(p.LeftOut, u)
		}
	}
	return expected
}

func (m move) partOf(broker string) *part {
	return &m.Parts[slices.IndexFunc(m.Parts, func(p part) bool { return p.Broker == broker })]
}

// explain gives the refusal of a move that is taken back, or nil.
func (p *progress) explain(waiting []adminapi.Unreached) *adminapi.Error {
	if p.refusal == nil {
		return nil
	}
	parts := []string{p.refusal.Message, "whatever had moved is put back"}
	if waiting != nil {
		parts = append(parts, "that has yet to be done on "+unreachedText(waiting))
	}
	return &adminapi.Error{Status: p.refusal.Status, Message: strings.Join(append(parts, p.notes...), "; ")}
}

func (s *Service) report(id string, p *progress, waiting []adminapi.Unreached) {
	task := "made"
	if p.refusal != nil {
		task = "taken back"
	}
	s.unfinished.mu.Lock()
	defer s.unfinished.mu.Unlock()
	s.unfinished.findings[id] = adminapi.Finding{
		Check: "unfinished-move", Group: p.Group,
		Problem: fmt.Sprintf("its move to %s has yet to be %s on %s", p.Parts[0].Plan.Target, task, unreachedText(waiting)),
		Cure:    "bring that broker back, and this ends by itself. If it is gone for good, run: broker cluster forget " + waiting[0].Broker,
	}
}

func (s *Service) end(id string, o outcome, plan adminapi.Plan) error {
	if o.Refusal == nil {
		o.Plan = plan
		o.Plan.Moves, o.Plan.Lanes, o.Plan.Notes = []adminapi.Move{}, nil, nil
	}
	if err := s.outcomes().Write(id, o, store.Change{Key: unfinishedPrefix + id}); err != nil {
		return err
	}
	s.unfinished.remove(id)
	if o.Refusal != nil {
		s.Logger.Warn("a move was taken back", "group", plan.Group, "target", plan.Target, "why", o.Refusal.Message)
	} else {
		s.Logger.Info("a move is finished", "group", plan.Group, "target", plan.Target, "operation", plan.Operation)
	}
	return nil
}
