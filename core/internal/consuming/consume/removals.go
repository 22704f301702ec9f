package consume

import (
	"encoding/json"
	"fmt"
	"maps"
	"sync"

	"github.com/tidemarkmq/tidemark/core/internal/catalog/topics"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
	"github.com/tidemarkmq/tidemark/internal/decision"
)

const removalPrefix = "removal/"

// Removal says why some of a queue's messages go before their time.
type Removal struct {
	From  int64  `json:"from"`
	Below int64  `json:"below"`
	Why   string `json:"why"` // follows "because"
}

// removals has each queue's last Removal, until every group has been told of it. They are stored, so a crash changes no decision.
type removals struct {
	mu      sync.Mutex // it is taken after a group's
	byQueue map[string]removal
}

type removal struct {
	Removal
	Topic string `json:"topic"`
	Queue int    `json:"queue"`
}

func removalKey(topic string, id int) string { return fmt.Sprintf("%s%s/%d", removalPrefix, topic, id) }

// ExplainExpiry has the groups' decisions name a cause other than age. Call it before the messages go.
// A Removal is joined to the queue's last, if that has the same cause and no gap lies between them.
func (s *Service) ExplainExpiry(list map[*store.Queue]Removal) {
	if len(list) == 0 {
		return
	}
	all := s.Topics.All()
	s.catchUp(s.removals.displaced(all, list))
	s.removals.mu.Lock()
	defer s.removals.mu.Unlock()
	var changes []store.Change
	for _, topic := range all {
		for id, q := range topic.Queues {
			r, ok := list[q]
			if !ok {
				continue
			}
			key := removalKey(topic.Name, id)
			if last := s.removals.byQueue[key]; r.continues(last.Removal) {
				r.From = min(r.From, last.From)
			}
			s.removals.byQueue[key] = removal{r, topic.Name, id}
			value, _ := json.Marshal(s.removals.byQueue[key]) // it has nothing that could fail
			changes = append(changes, store.Change{Key: key, Value: value})
		}
	}
	_ = s.log.Append(store.Entry{Changes: changes, Lazy: true}, nil) // a full disk must not keep them from going
}

func (r Removal) continues(last Removal) bool { return last.Why == r.Why && r.From <= last.Below }

// displaced gives the topics on which one of list takes the place of another.
func (r *removals) displaced(all []*topics.Topic, list map[*store.Queue]Removal) map[string]bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	names := map[string]bool{}
	for _, topic := range all {
		for id, q := range topic.Queues {
			if next, listed := list[q]; listed {
				if last, kept := r.byQueue[removalKey(topic.Name, id)]; kept && !next.continues(last.Removal) {
					names[topic.Name] = true
				}
			}
		}
	}
	return names
}

func (w world) Removed(topic string, id int) (decision.Range, string) {
	w.removals.mu.Lock()
	defer w.removals.mu.Unlock()
	r := w.removals.byQueue[removalKey(topic, id)]
	return decision.Range{From: r.From, To: r.Below}, r.Why
}

func (r *removals) load(s *store.Store) error {
	r.byQueue = map[string]removal{}
	return s.Ascend(removalPrefix, store.PrefixEnd(removalPrefix), func(key string, value []byte) bool {
		var stored removal
		_ = json.Unmarshal(value, &stored) // it is our own, and has a checksum
		r.byQueue[key] = stored
		return true
	})
}

// done lists those whose messages have gone.
func (r *removals) done(s *store.Store) map[string]removal {
	r.mu.Lock()
	list := maps.Clone(r.byQueue)
	r.mu.Unlock()
	maps.DeleteFunc(list, func(_ string, r removal) bool {
		lo, _ := s.Queue(r.Topic, r.Queue).Range()
		return lo < r.Below
	})
	return list
}

func (r *removals) forget(done map[string]removal, log appender) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var changes []store.Change
	for key, was := range done {
		if r.byQueue[key] == was {
			delete(r.byQueue, key)
			changes = append(changes, store.Change{Key: key})
		}
	}
	if changes != nil {
		_ = log.Append(store.Entry{Changes: changes, Lazy: true}, nil) // one that stays is still true
	}
}
