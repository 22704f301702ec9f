package consume

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tidemarkmq/tidemark/core/internal/consuming/groups"
)

// MaxOwed is the most retries that are remembered one by one. A stock client has at most 2,000 open on a queue.
const MaxOwed = 1 << 20

// OwedRetry is a message that a group sent back, and whose retry could not be stored.
// No commit passes it until the retry is in the log. Stock clients hold their own commit
// back meanwhile, and send the message back again, so the broker steps in only when one does not.
type OwedRetry struct {
	Group, Topic string
	Queue        int
	Offset       int64
	UniqueKey    string
	Reconsumed   int32
	// Conn, if not 0, is the one connection whose commits it concerns.
	Conn groups.ConnID
	// Store appends the retry, and returns nil also if the message is gone. It need not wait
	// for the disk: the commit follows it in the log, and is stored only if the retry is.
	Store func() error
}

// Unplaced is the retry of a message in the bucket that cannot be read, so that its queue is not known.
// It concerns every commit of the group on a queue that has messages there.
func Unplaced(group string, handle int64) OwedRetry {
	return OwedRetry{Group: group, Offset: -1 - handle}
}

type groupQueue struct {
	group, topic string
	queue        int
}

type groupKey struct{ group, uniqueKey string }

// owed is the retries that the broker owes. Its lock is held while one is appended,
// so neither the committer nor the holder of a group's lock may take it.
type owed struct {
	count   atomic.Int64
	mu      sync.Mutex
	byQueue map[groupQueue][]*OwedRetry // by offset
	byKey   map[groupKey]*OwedRetry
	byConn  map[groups.ConnID]map[*OwedRetry]bool // those that concern only one
}

func (r *OwedRetry) place() groupQueue { return groupQueue{r.Group, r.Topic, r.Queue} }

// search finds where r is in its queue's list, or belongs.
func (o *owed) search(r *OwedRetry) (list []*OwedRetry, i int, found bool) {
	list = o.byQueue[r.place()]
	i, found = slices.BinarySearchFunc(list, r, func(a, b *OwedRetry) int {
		return cmp.Or(cmp.Compare(a.Offset, b.Offset), cmp.Compare(a.Conn, b.Conn))
	})
	return list, i, found
}

func (o *owed) remove(r *OwedRetry) {
	list, i, found := o.search(r)
	if !found {
		return
	}
	if key := (groupKey{r.Group, r.UniqueKey}); o.byKey[key] == list[i] {
		delete(o.byKey, key)
	}
	if delete(o.byConn[r.Conn], list[i]); len(o.byConn[r.Conn]) == 0 {
		delete(o.byConn, r.Conn)
	}
	if o.byQueue[r.place()] = slices.Delete(list, i, i+1); len(list) == 1 {
		delete(o.byQueue, r.place())
	}
	o.count.Add(-1)
}

// Owe keeps commits from passing a message. It reports false if too many are owed already.
func (s *Service) Owe(r OwedRetry) bool {
	o := &s.owed
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.remove(&r); o.count.Load() >= MaxOwed {
		return false
	}
	if o.byQueue == nil {
		o.byQueue, o.byKey = map[groupQueue][]*OwedRetry{}, map[groupKey]*OwedRetry{}
		o.byConn = map[groups.ConnID]map[*OwedRetry]bool{}
	}
	list, i, _ := o.search(&r)
	o.byQueue[r.place()] = slices.Insert(list, i, &r)
	if r.UniqueKey != "" {
		o.byKey[groupKey{r.Group, r.UniqueKey}] = &r
	}
	if r.Conn != 0 {
		if o.byConn[r.Conn] == nil {
			o.byConn[r.Conn] = map[*OwedRetry]bool{}
		}
		o.byConn[r.Conn][&r] = true
	}
	o.count.Add(1)
	return true
}

// Owes reports whether any retry is owed.
func (s *Service) Owes() bool { return s.owed.count.Load() > 0 }

// OwedByKey finds an owed retry by the id under which a client sends its own copy.
func (s *Service) OwedByKey(group string, uniqueKey []byte) (r OwedRetry, ok bool) {
	s.owed.mu.Lock()
	defer s.owed.mu.Unlock()
	if found := s.owed.byKey[groupKey{group, string(uniqueKey)}]; found != nil {
		return *found, true
	}
	return r, false
}

// Repaid says that the log has taken a retry of r's message, if one was owed.
func (s *Service) Repaid(r OwedRetry) {
	s.owed.mu.Lock()
	defer s.owed.mu.Unlock()
	s.owed.remove(&r)
}

// Uses reports whether this connection has been let into a group.
func (c *Session) Uses(group string) bool { return c.groups[group] != nil }

// storeOwed stores the owed retries that a commit would pass. After an error the commit must not count.
func (c *Session) storeOwed(group, topic string, queue int, commit int64) error {
	if !c.service.Owes() {
		return nil
	}
	if t := c.service.Topics.Get(topic); t != nil && commit >= 0 && queue >= 0 && queue < len(t.Queues) && t.Queues[queue].InBucket() {
		if err := c.storeOwedIn(groupQueue{group: group}, commit); err != nil {
			return err
		}
	}
	return c.storeOwedIn(groupQueue{group, topic, queue}, commit)
}

func (c *Session) storeOwedIn(place groupQueue, commit int64) error {
	o := &c.service.owed
	o.mu.Lock()
	defer o.mu.Unlock()
	for i := 0; ; {
		list := o.byQueue[place]
		if i == len(list) || list[i].Offset >= commit {
			return nil
		}
		r := list[i]
		if r.Conn != 0 && r.Conn != c.caller.Conn {
			i++
			continue
		}
		if err := r.Store(); err != nil && r.Topic == "" {
			return fmt.Errorf("%w: the commit may pass an archived message whose retry cannot be stored yet: %w", ErrTryAgain, err)
		} else if err != nil {
			return fmt.Errorf("%w: the commit would pass offset %d, whose retry cannot be stored yet: %w", ErrTryAgain, r.Offset, err)
		}
		o.remove(r)
	}
}

// forgetOwed drops the retries that concern only this connection.
func (c *Session) forgetOwed() {
	if !c.service.Owes() {
		return
	}
	o := &c.service.owed
	o.mu.Lock()
	defer o.mu.Unlock()
	for r := range o.byConn[c.caller.Conn] {
		o.remove(r)
	}
}
