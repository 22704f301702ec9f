package fanout

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tidemarkmq/tidemark/core/internal/catalog/access"
	"github.com/tidemarkmq/tidemark/core/internal/deciding/journal"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
	"github.com/tidemarkmq/tidemark/internal/adminapi"
)

// parts is one operation across brokers: its id in the journal of each, by the broker's name.
// Each of them stores it under its own id, so any of the ids undoes it all.
type parts map[string]string

const partsPrefix = "cluster/operation/"

// pending stands for the id of a broker that has yet to do its part.
const pending = ""

// link makes one operation of those that changed a position, and returns notes on any broker that did not take that in.
func (s *Service) link(ctx context.Context, list []part, waiting []adminapi.Unreached) (notes []string) {
	all, undoable := parts{}, parts{}
	for _, p := range list {
		if p.Plan.Operation != "" {
			if all[p.Broker] = p.Plan.Operation; p.undoable {
				undoable[p.Broker] = p.Plan.Operation
			}
		}
	}
	for _, u := range waiting {
		undoable[u.Broker] = pending
	}
	if len(list) < 2 {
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

func (s *Service) findParts(id string, scope *access.Scope) (p parts, err error) {
	d, err := s.Journal.GetVisible(id, scope.Has)
	if err != nil {
		return nil, err
	}
	value, err := s.Store.Get(partsPrefix + d.Operation)
	if errors.Is(err, store.ErrNotFound) || string(value) == "{}" {
		return parts{s.Broker: id}, nil
	} else if err != nil {
		return nil, err
	}
	err = json.Unmarshal(value, &p)
	return p, err
}
