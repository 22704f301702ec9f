package store

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"

	"github.com/tidemarkmq/tidemark/core/internal/store/disk"
	"github.com/tidemarkmq/tidemark/core/internal/store/format"
	"github.com/tidemarkmq/tidemark/core/internal/store/state"
)

// Limits on an entry.
const (
	MaxEntryBytes = 128 << 20 // payloads, keys, values and names, and 33 bytes for each item
	MaxKeyBytes   = 8 << 10   // a state key, a Park prefix or a topic's name
	MaxValueBytes = state.MaxValue
	MaxKeys       = math.MaxUint16 // index keys of one message
)

const (
	batchTarget  = 2 << 20           // messages wait while the pending batch is this large
	batchLimit   = 2 * MaxEntryBytes // entries that cannot wait are refused past this
	unsavedLimit = 16 << 20          // messages that add to the state wait while this much awaits a checkpoint
	lastReserve  = 16 << 20          // even state is refused below this much free space
	measureEvery = 1 << 20           // bytes written between looks at the free space
)

// Message is a message to be stored. With Park instead of Queue it is in no
// queue: the store puts the state key Park + handle (8 bytes, big-endian) with an
// empty value, and keeps the message, past retention, until that key is deleted.
type Message struct {
	Queue   *Queue
	Park    string
	Tag     uint32
	Keys    []uint64
	Payload []byte
}

// Change sets a state key, or deletes it if Value is nil. Keys that begin with
// a zero byte are the store's own.
type Change = state.Change

// Entry is stored whole or not at all. Clear applies first, then Messages, then Changes.
type Entry struct {
	Messages []Message
	Changes  []Change
	Clear    []*Queue // min becomes max, and numbering goes on
	Lazy     bool     // forces no sync; ignored if there are Messages
}

// Placement is where a message was stored. A parked message has offset 0.
type Placement struct{ Offset, Handle, StoredAt int64 }

// Waiter learns what became of an entry.
type Waiter interface {
	// Stored is called from the committer, in log order, once the entry is as
	// durable as the mode promises, and visible. placed is valid only during the
	// call. It must not block, but may Append entries that have no Messages.
	Stored(placed []Placement, err error)
}

// batch is the entries that will be committed together.
type batch struct {
	format.Commit
	placed   []Placement
	waiters  []waiting
	mustSync bool
	mustRoll bool // start a new segment afterwards
}

type waiting struct {
	waiter   Waiter
	from, to int // in placed
}

func (b *batch) empty() bool { return len(b.Bytes) == 0 && len(b.waiters) == 0 }

// Append copies e into the log, in call order. w may be nil, and is not called
// if Append fails. Only an entry with Messages ever waits for room.
func (s *Store) Append(e Entry, w Waiter) error {
	size, addsState, err := e.check()
	if err != nil {
		return err
	}
	floor := min(s.opts.MinFreeBytes, lastReserve)
	if len(e.Messages) > 0 {
		floor = s.opts.MinFreeBytes
	}
	if err := s.checkSpace(size, floor); err != nil {
		return err
	}
	now := s.opts.Now().UnixMilli()

	s.mu.Lock()
	defer s.mu.Unlock()
	b, err := s.admit(len(e.Messages) > 0, addsState)
	if err != nil {
		return err
	}
	s.clock = max(s.clock, now)
	for _, q := range e.Clear {
		b.Add(&format.Record{Kind: format.Floor, Name: q.name, Number: q.next, Time: s.clock})
	}
	from := len(b.placed)
	for i := range e.Messages {
		b.placed = append(b.placed, s.addMessage(b, &e.Messages[i]))
	}
	for _, c := range e.Changes {
		s.scratch = append(s.scratch[:0], c.Key...)
		r := format.Record{Kind: format.Put, Name: s.scratch, Payload: c.Value, Time: s.clock}
		if c.Value == nil {
			r.Kind = format.Delete
		}
		b.Add(&r)
	}
	if w != nil {
		b.waiters = append(b.waiters, waiting{w, from, len(b.placed)})
	}
	b.mustSync = b.mustSync || !e.Lazy || len(e.Messages) > 0
	s.work.Signal()
	return nil
}

func (s *Store) addMessage(b *batch, m *Message) Placement {
	s.scratch = append(s.scratch[:0], m.Park...)
	for _, key := range m.Keys {
		s.scratch = binary.BigEndian.AppendUint64(s.scratch, key)
	}
	r := format.Record{
		Kind: format.Parked, Name: s.scratch[:len(m.Park)], Keys: s.scratch[len(m.Park):],
		Tag: m.Tag, Time: s.clock, Payload: m.Payload,
	}
	p := Placement{StoredAt: s.clock}
	if q := m.Queue; q != nil {
		r.Kind, r.Name, r.Number, p.Offset = format.Queued, q.name, q.next, q.next
		q.next++
	}
	p.Handle = b.Add(&r)
	return p
}

// admit returns the batch to add to, once there is room. The caller holds s.mu.
func (s *Store) admit(mayWait, addsState bool) (*batch, error) {
	for {
		if err := s.Err(); err != nil {
			return nil, err
		}
		size := len(s.pending.Bytes)
		switch {
		case s.closing:
			return nil, ErrClosed
		case mayWait && (size >= batchTarget || addsState && s.state.Unsaved() >= unsavedLimit):
			s.room.Wait()
		case size >= batchLimit:
			return nil, fmt.Errorf("%w: %d MiB are waiting", ErrBusy, size>>20)
		default:
			return s.pending, nil
		}
	}
}

func (s *Store) wakeAppenders() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.room.Broadcast()
}

// check returns about how many bytes e takes, and whether it changes the state.
func (e *Entry) check() (size int64, addsState bool, err error) {
	for i := range e.Messages {
		m := &e.Messages[i]
		switch {
		case (m.Queue == nil) == (m.Park == ""):
			err = fmt.Errorf("%w: a message needs either a queue or a place to park", ErrInvalid)
		case len(m.Keys) > MaxKeys:
			err = fmt.Errorf("%w: a message has %d keys, and the limit is %d", ErrTooLarge, len(m.Keys), MaxKeys)
		case m.Queue == nil:
			addsState, err = true, checkKey(m.Park)
		default:
			size += int64(len(m.Queue.name))
			err = m.Queue.check()
		}
		if err != nil {
			return 0, false, err
		}
		size += int64(format.RecordHeader + len(m.Park) + 8*len(m.Keys) + len(m.Payload))
	}
	for _, c := range e.Changes {
		if err := checkKey(c.Key); err != nil {
			return 0, false, err
		}
		if len(c.Value) > MaxValueBytes {
			// The clone keeps callers' entries from escaping to the heap.
			return 0, false, fmt.Errorf("%w: the value of %q has %d bytes, and the limit is %d",
				ErrTooLarge, strings.Clone(c.Key), len(c.Value), MaxValueBytes)
		}
		size += int64(format.RecordHeader + len(c.Key) + len(c.Value))
	}
	for _, q := range e.Clear {
		if err := q.check(); err != nil {
			return 0, false, err
		}
		size += int64(format.RecordHeader + len(q.name))
	}
	if size > MaxEntryBytes {
		return 0, false, fmt.Errorf("%w: it has %d bytes, and the limit is %d", ErrTooLarge, size, MaxEntryBytes)
	}
	return size, addsState || len(e.Changes) > 0, nil
}

func checkKey(key string) error {
	switch {
	case key < firstKey:
		return fmt.Errorf("%w: a state key cannot be empty or begin with a zero byte", ErrInvalid)
	case len(key) > MaxKeyBytes:
		return fmt.Errorf("%w: a state key has %d bytes, and the limit is %d", ErrTooLarge, len(key), MaxKeyBytes)
	}
	return nil
}

// checkSpace refuses a write that would leave less than floor. Badger writes
// through mappings, so a disk that does fill up kills the process.
func (s *Store) checkSpace(size, floor int64) error {
	if size < measureEvery && s.free.Load()-size >= floor {
		return nil
	}
	if free := s.measureFree(); free-size < floor {
		return fmt.Errorf("%w: %d MiB are free, and %d MiB must stay free; free some space or shorten the retention",
			ErrDiskFull, free>>20, floor>>20)
	}
	return nil
}

func (s *Store) measureFree() int64 {
	if free, err := disk.Free(s.opts.Dir); err == nil {
		s.free.Store(free)
	}
	return s.free.Load()
}

// Write appends e and waits until it is stored. A Waiter must not call it.
func (s *Store) Write(e Entry) ([]Placement, error) {
	w := newPromise()
	if err := s.Append(e, w); err != nil {
		return nil, err
	}
	err := <-w.done
	return w.placed, err
}

// writeOwn commits what fill adds, and waits. It is for the store's own records.
func (s *Store) writeOwn(fill func(b *batch, now int64)) error {
	w := newPromise()
	s.mu.Lock()
	b, err := s.admit(true, false)
	if err == nil {
		s.clock = max(s.clock, s.opts.Now().UnixMilli())
		fill(b, s.clock)
		b.waiters = append(b.waiters, waiting{waiter: w})
		b.mustSync = true
		s.work.Signal()
	}
	s.mu.Unlock()
	if err != nil {
		return err
	}
	return <-w.done
}

// promise is a Waiter for callers that block.
type promise struct {
	placed []Placement
	done   chan error
}

func newPromise() *promise { return &promise{done: make(chan error, 1)} }

func (p *promise) Stored(placed []Placement, err error) {
	p.placed = append(p.placed, placed...)
	p.done <- err
}
