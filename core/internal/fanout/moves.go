package fanout

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/tidemarkmq/tidemark/core/internal/journal"
	"github.com/tidemarkmq/tidemark/core/internal/store"
	"github.com/tidemarkmq/tidemark/internal/adminapi"
)

// parts is one operation across brokers: its id in the journal of each, by the broker's name.
// Each of them stores it under its own id, so any of the ids undoes it all.
type parts map[string]string

const partsPrefix = "cluster/operation/"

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
		// Once begun it is finished, even if the operator hangs up.
		ctx, r.Execute, brokers = context.WithoutCancel(ctx), true, nil
		for _, a := range willing {
			brokers = append(brokers, a.broker)
		}
		answers, lost := s.ask(ctx, brokers, r)
		for i := range lost {
			lost[i].Error += "; it may or may not have moved the group"
		}
		missed, willing = append(missed, lost...), nil
		for _, a := range answers {
			if a.Refusal == nil {
				willing = append(willing, a)
			} else {
				missed = append(missed, adminapi.Unreached{Broker: a.broker, Error: a.Refusal.Message})
			}
		}
		if willing == nil {
			return adminapi.Plan{}, nowhere(answers, lost)
		}
	}
	plan := join(willing, several)
	plan.Notes, plan.Unreached = append(plan.Notes, s.link(ctx, willing)...), missed
	return plan, nil
}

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

// link makes one operation of those that changed a position, and returns notes on any broker that did not take that in.
func (s *Service) link(ctx context.Context, answers []answer) (notes []string) {
	all := parts{}
	moved := func(m adminapi.Move) bool { return m.From != nil && (m.To == nil || *m.To != *m.From) }
	undoable := parts{}
	for _, a := range answers {
		if a.Plan.Operation != "" {
			if all[a.broker] = a.Plan.Operation; slices.ContainsFunc(a.Plan.Moves, moved) {
				undoable[a.broker] = a.Plan.Operation
			}
		}
	}
	if len(all) < 2 || len(undoable) == 0 {
		return nil
	}
	for _, broker := range slices.Sorted(maps.Keys(all)) {
		kept := maps.Clone(undoable)
		kept[""] = all[broker]
		if answers, _ := s.ask(ctx, []string{broker}, request{Verb: keepParts, Parts: kept}); len(answers) == 0 || answers[0].Refusal != nil {
			notes = append(notes, fmt.Sprintf("On %s, undoing %s puts back only that broker's part.", broker, all[broker]))
		}
	}
	return notes
}

// keepParts stores p under this broker's own id, which is p[""], and drops those of operations that the journal has lost.
func (s *Service) keepParts(p parts) error {
	d, err := s.Journal.Get(p[""])
	if err != nil {
		return err
	}
	p = maps.Clone(p)
	delete(p, "")
	value, err := json.Marshal(p)
	if err != nil {
		return err
	}
	var oldest []string
	if err := s.Store.Ascend(partsPrefix, store.PrefixEnd(partsPrefix), func(key string, _ []byte) bool {
		oldest = append(oldest, key)
		return len(oldest) < 8
	}); err != nil {
		return err
	}
	changes := []store.Change{{Key: partsPrefix + d.Operation, Value: value}}
	for _, key := range oldest {
		if _, err := s.Journal.Get(key[len(partsPrefix):]); errors.Is(err, journal.ErrNotFound) {
			changes = append(changes, store.Change{Key: key})
		}
	}
	_, err = s.Store.Write(store.Entry{Changes: changes})
	return err
}

func (s *Service) findParts(id string) (p parts, err error) {
	d, err := s.Journal.Get(id)
	if err != nil {
		return nil, err
	}
	value, err := s.Store.Get(partsPrefix + d.Operation)
	if errors.Is(err, store.ErrNotFound) {
		return parts{s.Broker: id}, nil
	} else if err != nil {
		return nil, err
	}
	err = json.Unmarshal(value, &p)
	return p, err
}
