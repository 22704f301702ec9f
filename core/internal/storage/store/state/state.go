// Package state is the ordered key-value state that the log's entries add up
// to. Recent changes are in memory, on top of a checkpoint in a database.
package state

import (
	"bytes"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/google/btree"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store/format"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store/kv"
)

// Errors that callers branch on.
var (
	ErrNotFound = errors.New("not found")
	ErrClosed   = errors.New("the store is closed")
)

// MaxValue is the size of the largest value.
const MaxValue = 16 << 20

// Change sets a key, or deletes it if Value is nil.
type Change struct {
	Key   string
	Value []byte
}

// weight is about the memory that a change takes in an overlay.
func (c Change) weight() int64 { return int64(len(c.Key)+len(c.Value)) + 80 }

type overlay = btree.BTreeG[Change]

func newOverlay() *overlay {
	return btree.NewG(16, func(a, b Change) bool { return a.Key < b.Key })
}

// Point is how far into the log a state has got.
type Point struct {
	Position int64
	Time     int64 // the latest store time so far
}

// State is safe for concurrent use, but only one goroutine at a time may call
// Checkpoint, Compact or Close.
type State struct {
	// Met sees each error of a read, and returns it. Set it before the first.
	Met func(error) error

	dir string
	log *slog.Logger

	mu      sync.RWMutex
	recent  *overlay    // changes since the last checkpoint began
	saving  *overlay    // those that a running checkpoint is writing; else empty
	base    *generation // nil once closed
	applied Point
	gaps    []*gap

	unsaved   atomic.Int64 // the weight of both overlays
	deletes   atomic.Int64
	saved     atomic.Int64
	rewritten atomic.Int64
}

// Applied is how far the state has got.
func (s *State) Applied() Point {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.applied
}

// Saved is the position of the last finished checkpoint.
func (s *State) Saved() int64 { return s.saved.Load() }

// Rewritten is a position before which the checkpoint's files have no replaced or deleted value.
func (s *State) Rewritten() int64 { return s.rewritten.Load() }

// Unsaved is about the memory that a checkpoint would release.
func (s *State) Unsaved() int64 { return s.unsaved.Load() }

// Deletes counts the deletions applied since Open.
func (s *State) Deletes() int64 { return s.deletes.Load() }

// Apply makes changes visible, all at once, and takes over their values.
func (s *State) Apply(changes []Change, reached Point) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.applied = reached
	for _, c := range changes {
		weight := c.weight()
		if old, replaced := s.recent.ReplaceOrInsert(c); replaced {
			weight -= old.weight()
		}
		s.unsaved.Add(weight)
		if c.Value == nil {
			s.deletes.Add(1)
			continue
		}
		for _, g := range s.gaps {
			if g.holds(c.Key) {
				g.to = c.Key
			}
		}
	}
}

// Get returns a copy of key's value, which is never nil.
func (s *State) Get(key string) ([]byte, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.base == nil {
		return nil, ErrClosed
	}
	for _, o := range [...]*overlay{s.recent, s.saving} {
		if c, ok := o.Get(Change{Key: key}); ok && c.Value == nil {
			return nil, ErrNotFound
		} else if ok {
			return bytes.Clone(c.Value), nil
		}
	}
	value, err := read(s.base.db, storedKey(key))
	return value, s.Met(err)
}

// In the database, every state key has a prefix that keeps it apart from the
// header and from Badger's own keys, and every value ends in a checksum.
const keyPrefix = "s"

func storedKey(key string) []byte { return []byte(keyPrefix + key) }

func read(db *kv.DB, key []byte) (value []byte, err error) {
	item, err := db.Get(key)
	if errors.Is(err, kv.ErrNotFound) {
		return nil, ErrNotFound
	} else if err != nil {
		return nil, err
	}
	err = item.Read(func(stored []byte) error {
		value, err = verify(key, bytes.Clone(stored))
		return err
	})
	return value, err
}

func verify(key, stored []byte) ([]byte, error) {
	value, ok := format.Verify(stored)
	if !ok {
		return nil, format.Damaged("the checkpoint's value for %q fails its checksum", key[1:])
	}
	return value, nil
}
