// Package traffic counts the messages that pass through the broker, by topic and
// by group, and times requests. Counts start at zero with each run of the broker.
package traffic

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/base/histogram"
)

// MaxMeters bounds a Table. Traffic that finds no room still counts in Total.
const MaxMeters = 200_000

// Flow is a set of ways in which messages move.
type Flow uint16

// The flows. Those of sends are counted by topic, pulls for the broker as a
// whole, and the rest by group and topic.
const (
	Normal Flow = 1 << iota
	FIFO
	Delayed
	Transactional
	Delivered
	Retried
	DeadLettered
	FoundPulls // its Messages are requests, as are those of EmptyPulls
	EmptyPulls
	flowsEnd

	Sent     = Normal | FIFO | Delayed | Transactional
	SentBack = Retried | DeadLettered
)

// Key names a meter. Its Flow is a single one.
type Key struct {
	Flow         Flow
	Group, Topic string
}

// Count is an amount of traffic.
type Count struct{ Messages, Bytes int64 }

func (c Count) plus(d Count) Count { return Count{c.Messages + d.Messages, c.Bytes + d.Bytes} }

// Meter counts one Key's traffic.
type Meter struct {
	messages, bytes atomic.Int64
	removed         atomic.Bool
	key             Key
	sizes           *histogram.Histogram // nil unless it counts sends
	past            [slots]Count         // guarded by Table.history
}

// Add counts traffic. It takes no lock.
func (m *Meter) Add(messages, bytes int) {
	m.messages.Add(int64(messages))
	m.bytes.Add(int64(bytes))
	m.sizes.Add(messages, int64(bytes))
}

func (m *Meter) count() Count { return Count{m.messages.Load(), m.bytes.Load()} }

// Table holds the meters. history is taken before mu, and only mu is ever
// taken on the way of a message.
type Table struct {
	Requests *Requests

	mu     sync.RWMutex
	meters map[Key]*Meter

	// unnamed has for each flow the traffic without a meter of its own. The map never changes.
	unnamed      map[Flow]*Meter
	found, empty *Meter

	history sync.Mutex
	clock
}

// New returns a table that began to count at start.
func New(start time.Time) *Table {
	t := &Table{Requests: newRequests(), meters: map[Key]*Meter{}, unnamed: map[Flow]*Meter{}, clock: newClock(start)}
	for flow := Normal; flow < flowsEnd; flow <<= 1 {
		t.unnamed[flow] = &Meter{key: Key{Flow: flow}}
	}
	t.found, t.empty = t.unnamed[FoundPulls], t.unnamed[EmptyPulls]
	return t
}

// Meter returns a key's meter, and makes it if need be.
func (t *Table) Meter(key Key) *Meter {
	t.mu.RLock()
	m := t.meters[key]
	t.mu.RUnlock()
	if m != nil {
		return m
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if m = t.meters[key]; m != nil {
		return m
	}
	if len(t.meters) >= MaxMeters {
		return t.unnamed[key.Flow]
	}
	m = &Meter{key: key}
	if key.Flow&Sent != 0 {
		m.sizes = histogram.New(sizeBounds)
	}
	t.meters[key] = m
	return m
}

// Pulled counts an answer to a pull.
func (t *Table) Pulled(found bool) {
	if found {
		t.found.messages.Add(1)
	} else {
		t.empty.messages.Add(1)
	}
}

// Cursor remembers the last meter, which spares a busy connection the table's
// lock. It is for one goroutine, and its zero value is ready.
type Cursor struct{ last *Meter }

// Meter is t.Meter.
func (c *Cursor) Meter(t *Table, key Key) *Meter {
	if m := c.last; m == nil || m.key != key || m.removed.Load() {
		c.last = t.Meter(key)
	}
	return c.last
}

// Each visits every meter's count, in no order.
func (t *Table) Each(visit func(Key, Count)) {
	for _, m := range t.all() {
		visit(m.key, m.count())
	}
}

// EachSizes visits the sizes of what each meter of sends has counted, in no order.
func (t *Table) EachSizes(visit func(Key, histogram.Reading)) {
	for _, m := range t.all() {
		if m.sizes != nil {
			visit(m.key, m.sizes.Read())
		}
	}
}

func (t *Table) all() []*Meter {
	t.mu.RLock()
	defer t.mu.RUnlock()
	all := make([]*Meter, 0, len(t.meters))
	for _, m := range t.meters {
		all = append(all, m)
	}
	return all
}

// Prune removes the meters whose topic or group is gone, once they have been
// still for a minute. Their traffic stays in Total.
func (t *Table) Prune(now time.Time, exists func(Key) bool) {
	t.history.Lock()
	defer t.history.Unlock()
	slot := t.slotBefore(now, time.Minute)
	for _, m := range t.all() {
		if m.count() != m.past[slot] || exists(m.key) {
			continue
		}
		t.mu.Lock()
		delete(t.meters, m.key)
		t.mu.Unlock()
		m.removed.Store(true)
		rest, last := t.unnamed[m.key.Flow], m.count()
		rest.messages.Add(last.Messages)
		rest.bytes.Add(last.Bytes)
		for i, c := range m.past {
			rest.past[i] = rest.past[i].plus(c)
		}
	}
}
