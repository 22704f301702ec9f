// Package history samples each group's positions and each queue's range, since
// routine commits are not journalled. It tells where a group stood at a past time.
package history

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/tidemarkmq/tidemark/core/internal/base/clock"
	"github.com/tidemarkmq/tidemark/core/internal/catalog/topics"
	"github.com/tidemarkmq/tidemark/core/internal/consuming/consume"
	"github.com/tidemarkmq/tidemark/core/internal/consuming/groups"
	"github.com/tidemarkmq/tidemark/core/internal/deciding/journal"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
)

// changesAtOnce keeps each of our entries small beside the messages that share the log.
const changesAtOnce = 1024

// maxBytes is about the most that the samples of one retention take. Where that many positions keep moving, samples are further apart.
const maxBytes = 1 << 30

// Recorder is safe for concurrent use. All of its fields but Now are required.
type Recorder struct {
	Store     *store.Store
	Topics    *topics.Registry
	Consumers *consume.Service
	Journal   *journal.Journal
	Retention func() time.Duration // the broker's: a year of samples would outweigh a small topic that is kept so long
	Logger    *slog.Logger
	Now       func() time.Time // the clock of decisions

	spacing atomic.Int64 // the interval that maxBytes allows

	mu     sync.Mutex
	latest map[series]sample // of every stored series; nil until loaded
	stamp  time.Time         // of the last sample
	future map[series]bool   // those with samples later than stamp
	loaded time.Time
}

func (r *Recorder) now() time.Time {
	if r.Now == nil {
		return time.Now()
	}
	return r.Now()
}

// Interval is the time between samples.
func (r *Recorder) Interval() time.Duration {
	return max(min(max(r.Retention()/120, 100*time.Millisecond), 30*time.Second), time.Duration(r.spacing.Load()))
}

// space follows a sample of some size. The interval at most doubles, so that one large sample changes little, and maxGap holds.
func (r *Recorder) space(bytes int) {
	allowed := time.Duration(float64(r.Retention()) * min(float64(bytes)/maxBytes, 1))
	r.spacing.Store(int64(min(allowed.Round(time.Second), 2*r.Interval())))
}

// Run samples until ctx ends, and once more then.
func (r *Recorder) Run(ctx context.Context) {
	ticker := time.NewTicker(r.Interval())
	defer ticker.Stop()
	var trimming rate.Sometimes
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
		err := r.Sample()
		ticker.Reset(r.Interval())
		trimming.Interval = min(r.Retention()/12, time.Hour)
		trimming.Do(func() { err = errors.Join(err, r.trim(ctx, r.now().Add(-r.Retention()))) })
		if err != nil && !errors.Is(err, store.ErrNotLeader) {
			r.Logger.Error("cannot keep the history of positions", "error", err)
		}
	}
}

// Sample stores whatever has changed, durably.
func (r *Recorder) Sample() error {
	bytes, err := r.record(func(now map[series]sample) {
		for s := range r.latest {
			now[s] = sample{}
		}
		for _, t := range r.Topics.All() {
			if values := rangesOf(t); len(values) > 0 {
				now[ranges(t.Name)] = sample{values: values}
			}
		}
		for _, g := range r.Consumers.Statuses() {
			for _, t := range g.Topics {
				now[positions(g.Name, t.Name)] = sample{values: positionsOf(t), through: g.LastDecision}
			}
		}
	})
	r.space(bytes)
	return err
}

// Mark samples one group at once, so that a move shows just where it was made.
func (r *Recorder) Mark(group string) {
	_, err := r.record(func(now map[series]sample) {
		g, _ := r.Consumers.Status(group) // one that is gone has no topics
		for _, t := range g.Topics {
			now[positions(group, t.Name)] = sample{values: positionsOf(t), through: g.LastDecision}
			now[ranges(t.Name)] = sample{values: rangesOf(r.Topics.Get(t.Name))}
		}
	})
	if err != nil {
		r.Logger.Error("cannot keep the history of positions", "group", group, "error", err)
	}
}

func rangesOf(t *topics.Topic) (values []int64) {
	if t != nil {
		for _, q := range t.Queues {
			lo, hi := q.Range()
			values = append(values, lo, hi)
		}
	}
	return values
}

func positionsOf(t groups.TopicStatus) []int64 {
	values := slices.Repeat([]int64{none}, len(t.Queues))
	for i, q := range t.Queues {
		if q.Started {
			values[i] = q.Offset
		}
	}
	return values
}

// record stores what look finds changed, and gives its size.
func (r *Recorder) record(look func(now map[series]sample)) (bytes int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.prepare(r.now()); err != nil {
		return 0, err
	}
	// A group shows whatever was decided before the look, and tells of what it decided since.
	now, newest := map[series]sample{}, r.Journal.Newest()
	look(now)
	// Stamped after looking, and rounded up, a sample never shows a group further on than it was.
	if t := time.UnixMilli(r.now().UnixMilli()); t.After(r.stamp) {
		r.stamp = t
	}
	r.stamp = r.stamp.Add(time.Millisecond)
	var changes []store.Change
	for s, next := range now {
		was := r.latest[s]
		if slices.Equal(next.values, was.values) && (len(next.values) == 0 || next.through <= was.through) {
			delete(now, s)
			continue
		}
		next.through = max(next.through, newest)
		c := store.Change{Key: s.key(r.stamp), Value: next.encode()}
		now[s], changes, bytes = next, append(changes, c), bytes+len(c.Key)+len(c.Value)
	}
	if err := r.write(changes, false); err != nil {
		return 0, err
	}
	maps.Copy(r.latest, now)
	return bytes, nil
}

func (r *Recorder) write(changes []store.Change, lazy bool) error {
	for part := range slices.Chunk(changes, changesAtOnce) {
		if _, err := r.Store.Write(store.Entry{Changes: part, Lazy: lazy}); err != nil {
			return err
		}
	}
	return nil
}

// load reads the sample of each series that is in force at now, and none of the rest.
func (r *Recorder) load(now time.Time) error {
	if r.latest != nil {
		return nil
	}
	latest, future, horizon := map[series]sample{}, map[series]bool{}, now.Add(clock.Step)
	for below, more := store.PrefixEnd(keyPrefix), true; more; {
		more = false
		var damage error
		err := r.Store.Descend(keyPrefix, below, func(key string, value []byte) bool {
			below, more = key[:len(key)-timeBytes], true
			latest[series(below)], damage = decode(key, value)
			return false
		})
		if err := errors.Join(err, damage); err != nil {
			return err
		}
	}
	stamp := time.UnixMilli(now.UnixMilli() - 1)
	for s, last := range latest {
		if last.time.After(horizon) {
			var err error
			if last, err = s.inForce(r.Store, now); err != nil {
				return err
			}
			latest[s], future[s] = last, true
		}
		if last.time.After(stamp) {
			stamp = last.time
		}
	}
	r.latest, r.future, r.stamp, r.loaded = latest, future, stamp, now
	return nil
}

// trim removes the samples that were superseded before a time.
func (r *Recorder) trim(ctx context.Context, before time.Time) error {
	r.mu.Lock()
	all := slices.Collect(maps.Keys(r.latest))
	r.mu.Unlock()
	for _, s := range all {
		if ctx.Err() != nil {
			break
		}
		if err := r.trimSeries(s, before); err != nil {
			return err
		}
	}
	return nil
}

func (r *Recorder) trimSeries(s series, before time.Time) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	var old []store.Change
	gone, newer := false, false
	err := r.Store.Ascend(string(s), store.PrefixEnd(string(s)), func(key string, value []byte) bool {
		if newer = key >= s.key(before); !newer {
			last, _ := decode(key, value) // a damaged one says nothing, and goes too
			old, gone = append(old, store.Change{Key: key}), len(last.values) == 0
		}
		return !newer
	})
	if err != nil || len(old) == 0 {
		return err
	}
	if !gone {
		old = old[:len(old)-1] // it was still in force then
	}
	if err := r.write(old, true); err != nil {
		return err
	}
	if gone && !newer {
		delete(r.latest, s)
	}
	return nil
}
