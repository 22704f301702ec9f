package transactions

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
	"github.com/tidemarkmq/tidemark/internal/message"
)

// endAgain is how soon an end that the log has refused is tried again.
const endAgain = time.Second

// parked is a half message as it was read.
type parked struct {
	message.Stored
	record store.Record
}

func (t *Manager) read(handle int64) (*parked, error) {
	record, err := t.store.Parked(key(messagePrefix, handle))
	m := &parked{message.Stored{Handle: handle, StoredAt: record.StoredAt}, record}
	if err == nil {
		err = m.Decode(record.Payload)
	}
	if err != nil {
		return nil, fmt.Errorf("read the half message at log offset %d: %w", handle, err)
	}
	return m, nil
}

// End commits or rolls back a half message, and calls done once with the outcome,
// perhaps from the store's committer. The first end wins: any later one, like one
// for a handle that is no half message, succeeds and does nothing. An end that the
// log refuses is carried out as soon as it can be, with no further check.
func (t *Manager) End(handle int64, group string, commit bool, done func(error)) {
	t.EndOpen(handle, commit, func(half *message.Stored) error {
		if string(half.Properties.Get(message.ProducerGroup)) != group {
			return fmt.Errorf("%w, not %.255q", ErrWrongGroup, group)
		}
		return nil
	}, func(err error) {
		if errors.Is(err, ErrNotOpen) {
			err = nil
		}
		done(err)
	})
}

// EndOpen is End for a protocol that can say that an end came too late: it then fails with ErrNotOpen. check may refuse the half message.
func (t *Manager) EndOpen(handle int64, commit bool, check func(half *message.Stored) error, done func(error)) {
	m, err := t.read(handle)
	if err == nil {
		err = check(&m.Stored)
	}
	switch {
	case errors.Is(err, store.ErrNotFound):
		done(ErrNotOpen)
	case err != nil:
		done(err)
	case commit:
		t.finish(m, committed, done)
	default:
		t.finish(m, rolledBack, done)
	}
}

// finish ends a transaction if it is still open: by an earlier verdict, else by v. With neither, it gives it up.
func (t *Manager) finish(m *parked, v verdict, done func(error)) {
	h := t.take(m.Handle)
	if h == nil {
		done(ErrNotOpen)
		return
	}
	overruled := v != undecided && h.verdict != undecided && h.verdict != v
	entry := store.Entry{Changes: []store.Change{{Key: key(messagePrefix, m.Handle)}}, Ends: []store.Record{m.record}}
	if h.checks > 0 || h.verdict != undecided {
		entry.Changes = append(entry.Changes, store.Change{Key: key(checksPrefix, m.Handle)})
	}
	if v = cmp.Or(h.verdict, v); v != rolledBack {
		entry.Messages = []store.Message{t.placer.Place(ended(m.Stored, v, h.checks))}
	}
	stored := store.WaiterFunc(func(_ []store.Placement, err error) {
		if err != nil {
			t.reopen(h, v, err)
			err = fmt.Errorf("store the end of a transaction: %w", err)
		} else if v == undecided {
			t.reportGivenUp(&m.Stored, h.checks)
		} else if overruled {
			err = ErrNotOpen
		}
		done(err)
	})
	if err := t.store.Append(entry, stored); err != nil {
		stored(nil, err)
	}
}

// ended is m as it is delivered: to its topic, or to where an operator can find it. REAL_TOPIC says where it was going.
func ended(m message.Stored, v verdict, checks int) message.Message {
	m.SysFlag, m.Prepared = m.SysFlag&^message.SysTransaction, m.Handle
	if v == committed {
		m.SysFlag |= message.SysCommit
		return m.Message
	}
	m.Topic, m.Queue = message.GivenUpTopic, 0
	return counted(m, checks).Message
}

// reopen keeps the verdict of an end that the log has refused. That is small, so the log may well take it.
func (t *Manager) reopen(h *half, v verdict, cause error) {
	if v != undecided {
		change := store.Change{Key: key(checksPrefix, h.handle), Value: []byte(v)}
		h.verdictStored = h.verdictStored || t.store.Append(store.Entry{Changes: []store.Change{change}}, nil) == nil
		if h.verdict == undecided {
			t.warnings.Do(func() {
				t.opts.Logger.Warn("the end of a transaction cannot be stored for now, and waits", "error", cause)
			})
		}
	}
	h.verdict = v
	t.add(h, min(endAgain, t.opts.CheckInterval))
}

func (t *Manager) reportGivenUp(m *message.Stored, checks int) {
	why := "its group has no producer to ask"
	if checks >= t.opts.MaxChecks {
		why = "no check was answered with a commit or a rollback"
	}
	t.opts.Logger.Warn("giving up a transaction: "+why, "topic", m.Topic, "group", string(m.Properties.Get(message.ProducerGroup)),
		"id", string(m.Properties.Get(message.UniqueKey)), "checks", checks, "kept_in", message.GivenUpTopic)
}

func (t *Manager) take(handle int64) *half {
	t.mu.Lock()
	defer t.mu.Unlock()
	h := t.open[handle]
	if h != nil {
		delete(t.open, handle)
		t.unschedule(h)
	}
	return h
}
