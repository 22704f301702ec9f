//go:build long

package store

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store/format"
)

// Limit: One entry of the log
// Limit: A key of the state, and a value
// Limit: Index keys of one message
func TestAtFullSizeEntries(t *testing.T) {
	s := open(t, Options{})
	q := s.Queue("t", 0)
	for limit, entry := range map[int]func(n int) Entry{
		128 << 20: func(n int) Entry {
			return Entry{Messages: []Message{{Queue: q, Payload: make([]byte, n-format.RecordHeader-len(q.name))}}}
		},
		8 << 10:  func(n int) Entry { return Entry{Changes: []Change{{Key: strings.Repeat("k", n), Value: []byte{1}}}} },
		16 << 20: func(n int) Entry { return Entry{Changes: []Change{{Key: "k", Value: make([]byte, n)}}} },
		65_535:   func(n int) Entry { return Entry{Messages: []Message{{Queue: q, Keys: make([]uint64, n)}}} },
	} {
		write(t, s, entry(limit))
		if _, err := s.Write(entry(limit + 1)); !errors.Is(err, ErrTooLarge) {
			t.Errorf("past %d: %v", limit, err)
		}
	}
	must(t, s.Close())
	s = open(t, s.opts)
	records, err := drain(s.Queue("t", 0))
	_, keyErr := s.Get(strings.Repeat("k", 8<<10))
	value, valueErr := s.Get("k")
	if must(t, errors.Join(err, keyErr, valueErr)); len(records) != 2 || len(value) != 16<<20 {
		t.Errorf("read %d messages and a value of %d bytes", len(records), len(value))
	}
}

// Limit: Data waiting to be written
func TestAtFullSizeStateThatWaitsForTheLog(t *testing.T) {
	whileStuck(t, func(t *testing.T, s *Store, _ *sync.WaitGroup) {
		e := Entry{Changes: []Change{{Key: "k", Value: make([]byte, 1<<20)}}}
		for range 256 {
			must(t, s.Append(e, nil))
		}
		if err := s.Append(e, nil); !errors.Is(err, ErrBusy) {
			t.Errorf("got %v", err)
		}
	})
}

// Limit: One segment
func TestAtFullSizeSegments(t *testing.T) {
	for name, c := range map[string]struct {
		entries, messages, bytes, keys int // that fill it; the last two are of each message
		pause                          time.Duration
	}{
		"bytes":    {entries: 1 << 10, messages: 1, bytes: 1<<20 - 1000},
		"time":     {entries: 60, messages: 1, pause: time.Minute},
		"messages": {entries: 1 << 10, messages: 1 << 10},
		"keys":     {entries: 1 << 10, messages: 1, keys: 1 << 11},
		"blocks":   {entries: 1 << 18, messages: 1},
	} {
		t.Run(name, func(t *testing.T) {
			clock := newClock()
			s := open(t, Options{SegmentBytes: 1 << 30, Now: clock.now})
			m := Message{Queue: s.Queue("t", 0), Payload: make([]byte, c.bytes), Keys: make([]uint64, c.keys)}
			for i := range m.Keys {
				m.Keys[i] = uint64(i)
			}
			var last Placement
			for range c.entries {
				last = write(t, s, Entry{Messages: slices.Repeat([]Message{m}, c.messages)})[c.messages-1]
				clock.move(c.pause)
			}
			next := write(t, s, Entry{Messages: []Message{m}})[0]
			if all := s.segments.all(); len(all) != 2 || all[1].base <= last.Handle || all[1].base > next.Handle {
				t.Errorf("there are %d segments, and the last begins at %d, not between %d and %d", len(all), all[len(all)-1].base, last.Handle, next.Handle)
			}
		})
	}
}
