// Package lookup finds stored messages by id and by key.
package lookup

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/producing/produce"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
	"github.com/tidemarkmq/tidemark/internal/message"
)

// ErrNotFound means that no kept message fits.
var ErrNotFound = errors.New("message not found")

const (
	// MaxResults is the most messages that one query returns.
	MaxResults = 64
	// maxBytes keeps an answer of several messages well inside the clients' frame limit.
	maxBytes = 8 << 20
)

// ByHandle returns the message with a handle, which is the number inside an offset
// id. A delayed or half message has the topic and queue that it waits for, and offset 0.
// Once it is delivered, its handle gives the message in the queue.
func ByHandle(s *store.Store, handle int64) (message.Stored, error) {
	return Within(nil, s, handle)
}

// Within is ByHandle, but fails with store.ErrNoRoom if room refuses the message.
func Within(room store.Room, s *store.Store, handle int64) (message.Stored, error) {
	read := func(handle int64) (store.Record, error) { return s.ReadWithin(room, handle) }
	return byHandle(handle, read, func(key uint64, visit func(store.Record) bool) error {
		return s.FindWithin(room, key, time.Time{}, time.Time{}, visit)
	})
}

// AtHand is ByHandle for a connection's goroutine. It fails with store.ErrFetching where that
// would wait for the bucket, and looks only in the log for what a parked message has become.
func AtHand(s *store.Store, handle int64) (message.Stored, error) {
	return byHandle(handle, func(handle int64) (store.Record, error) { return s.ReadReady(handle, store.Unwatched) }, s.FindInLog)
}

type finder func(key uint64, visit func(store.Record) bool) error

func byHandle(handle int64, read func(int64) (store.Record, error), find finder) (message.Stored, error) {
	record, err := read(handle)
	if errors.Is(err, store.ErrNotFound) {
		record, err = delivered(find, handle)
	}
	if errors.Is(err, store.ErrNotFound) {
		return message.Stored{}, fmt.Errorf("%w: none is at log offset %d; it may have expired", ErrNotFound, handle)
	}
	if err != nil {
		return message.Stored{}, fmt.Errorf("read log offset %d: %w", handle, err)
	}
	return decode(record)
}

// delivered finds what became of a message that was parked under handle.
func delivered(find finder, handle int64) (found store.Record, err error) {
	err = find(produce.ParkedHash(handle), func(r store.Record) bool {
		if m, err := decode(r); err == nil && m.Prepared == handle {
			found = r
			found.Payload = bytes.Clone(r.Payload)
		}
		return found.Payload == nil
	})
	if err == nil && found.Payload == nil {
		err = store.ErrNotFound
	}
	return found, err
}

func decode(r store.Record) (message.Stored, error) {
	m := message.Stored{Offset: r.Offset, Handle: r.Handle, StoredAt: r.StoredAt}
	if err := m.Decode(r.Payload); err != nil {
		return m, fmt.Errorf("read log offset %d: %w", r.Handle, err)
	}
	return m, nil
}

// Query asks for the messages of a topic that have a key.
type Query struct {
	Topic      string
	Key        string     // a unique key, or one word of KEYS
	UniqueOnly bool       // pass over KEYS
	Begin, End time.Time  // of storing, both included
	Limit      int        // MaxResults, if that is less or this is not positive
	Room       store.Room // may be nil
}

// ByKey returns the newest messages that fit q, newest first. A delayed or half
// message is found by its unique key, for as long as no queue has it.
func ByKey(s *store.Store, q Query) ([]message.Stored, error) {
	found, _, err := byKey(s, q, false)
	return found, err
}

// PageByKey is ByKey, and also reports whether a limit has left some out.
func PageByKey(s *store.Store, q Query) (found []message.Stored, more bool, err error) {
	return byKey(s, q, true)
}

func byKey(s *store.Store, q Query, lookBeyond bool) (_ []message.Stored, more bool, _ error) {
	if q.Limit <= 0 || q.Limit > MaxResults {
		q.Limit = MaxResults
	}
	var (
		found, parked []message.Stored
		size          int
		bad           error
	)
	err := s.FindWithin(q.Room, produce.KeyHash(q.Topic, []byte(q.Key)), q.Begin, q.End, func(r store.Record) bool {
		r.Payload = bytes.Clone(r.Payload)
		m, err := decode(r)
		switch {
		case err != nil:
			bad = err
			return false
		case !q.matches(&m.Message):
		case produce.IsParked(s, &m.Message, r):
			if parked == nil {
				parked = []message.Stored{m}
			}
		default:
			if size += len(r.Payload); size > maxBytes && len(found) > 0 || len(found) == q.Limit {
				more = true
				return false
			}
			found = append(found, m)
		}
		return lookBeyond || len(found) < q.Limit
	})
	if err := errors.Join(err, bad); err != nil {
		return nil, false, fmt.Errorf("search the key index: %w", err)
	}
	if found == nil {
		found = parked
	}
	if found == nil {
		return nil, false, fmt.Errorf("%w: topic %.255q has none with key %.255q in that time", ErrNotFound, q.Topic, q.Key)
	}
	return found, more, nil
}

// matches rechecks a message, since the index keeps only hashes.
func (q *Query) matches(m *message.Message) bool {
	if m.Topic != q.Topic {
		return false
	}
	if string(m.Properties.Get(message.UniqueKey)) == q.Key {
		return true
	}
	if !q.UniqueOnly {
		for word := range bytes.SplitSeq(m.Properties.Get(message.Keys), []byte{' '}) {
			if string(word) == q.Key {
				return true
			}
		}
	}
	return false
}
