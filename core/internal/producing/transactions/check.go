package transactions

import (
	"container/heap"
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
	"github.com/tidemarkmq/tidemark/internal/message"
)

const propCheckTimes = "TRANSACTION_CHECK_TIMES"

const (
	// A backlog of checks goes out in bursts with pauses, so as not to swamp producers.
	burstChecks = 512
	burstBytes  = 4 << 20
	burstPause  = 50 * time.Millisecond

	// absentWait is how soon a group without a live producer is tried again.
	absentWait = 3 * time.Second
	// returnWait is how long producers get to come back after a start: the broker may have been the one that was away.
	returnWait = time.Hour
)

func (t *Manager) run() {
	defer close(t.done)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-t.stop:
			return
		case <-t.wake:
		case <-timer.C:
		}
		timer.Reset(t.burst())
	}
}

// burst checks what is due, and returns how long to sleep. What only goes on waiting troubles nobody, so it brings on no pause.
func (t *Manager) burst() time.Duration {
	for n, size := 0, 0; n < burstChecks && size < burstBytes; {
		h, wait := t.next()
		if wait > 0 || t.stopping() {
			return wait
		} else if h == nil {
			continue
		}
		m, err := t.read(h.handle)
		if err != nil {
			if !errors.Is(err, store.ErrNotFound) { // else it has just ended
				t.opts.Logger.Error("an open transaction cannot be checked", "error", err)
			}
			n++
		} else if t.check(m, h.checks, h.verdict) {
			n, size = n+1, size+len(m.Body)
		}
	}
	return burstPause
}

func (t *Manager) stopping() bool {
	select {
	case <-t.stop:
		return true
	default:
		return false
	}
}

// next returns a copy of a transaction that is due, and moves it on by one interval. If
// there is none, it says how long to wait.
func (t *Manager) next() (_ *half, wait time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.schedule) == 0 {
		return nil, time.Hour
	}
	h := t.schedule[0]
	if wait := time.Until(h.checkAt); wait > 0 {
		return nil, wait
	}
	if h.line != nil {
		if h = t.takeTurn(h.line); h == nil {
			return nil, 0
		}
	}
	t.checkIn(h, t.opts.CheckInterval)
	return new(*h), 0
}

// checkIn moves h within the schedule. It needs t.mu.
func (t *Manager) checkIn(h *half, wait time.Duration) {
	h.checkAt = time.Now().Add(wait)
	heap.Fix(&t.schedule, h.index)
}

// check asks a producer about m, or ends it, and reports whether it did either. Only a question that was sent
// counts, so producers that are away for a while do not cost it its checks.
func (t *Manager) check(m *parked, checks int, v verdict) bool {
	finish := func() { t.finish(m, undecided, func(error) {}) } // if that fails, it stays open and comes here again
	if v != undecided {
		finish()
		return true
	}
	now, stored := t.opts.Now(), time.UnixMilli(m.StoredAt)
	if wait := t.immunity(&m.Stored) - now.Sub(stored); wait > 0 {
		t.postpone(m.Handle, wait)
		return false
	}
	if checks >= t.opts.MaxChecks {
		finish()
		return true
	}
	producer := t.producers.Pick(string(m.Properties.Get(message.ProducerGroup)), uint64(m.StoredAt)+uint64(checks))
	switch {
	case producer != nil && producer.CheckTransaction(counted(m.Stored, checks+1)) == nil:
		t.count(m.Handle)
	case t.tooOld(stored, now):
		finish()
	default:
		t.lineUp(m)
		return false
	}
	return true
}

// tooOld reports whether a transaction is given up if there is no producer to ask.
func (t *Manager) tooOld(stored, now time.Time) bool {
	return now.Sub(stored) >= t.opts.MaxAge && now.Sub(t.began) >= min(returnWait, t.opts.MaxAge)
}

// immunity is how long the producer asked not to be asked.
func (t *Manager) immunity(m *message.Stored) time.Duration {
	seconds, err := strconv.ParseInt(string(m.Properties.Get("CHECK_IMMUNITY_TIME_IN_SECONDS")), 10, 64)
	if err != nil || seconds < 0 {
		return math.MinInt64 / 2 // none, even if the clock has been set back
	}
	return time.Duration(min(seconds, int64(t.opts.MaxAge/time.Second))) * time.Second
}

// counted returns m with its number of checks, if the properties have room for it.
func counted(m message.Stored, checks int) *message.Stored {
	if p := m.Properties.With(propCheckTimes, strconv.Itoa(checks)); len(p) <= math.MaxInt16 {
		m.Properties = p
	}
	return &m
}

func (t *Manager) postpone(handle int64, wait time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if h := t.open[handle]; h != nil {
		t.checkIn(h, wait)
	}
}

// count appends under the lock, so that the count cannot follow its own deletion. It stores
// only the checks before this one, whose answer a stop or a change of leader may cut off.
func (t *Manager) count(handle int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if h := t.open[handle]; h != nil && h.verdict == undecided {
		change := store.Change{Key: key(checksPrefix, handle), Value: []byte(strconv.Itoa(h.checks))}
		h.checks++
		_ = t.store.Append(store.Entry{Changes: []store.Change{change}, Lazy: true}, nil) // a lost count only means more checks
	}
}
