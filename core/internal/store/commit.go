package store

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/store/format"
)

const (
	checkpointEvery = 5 * time.Second // after the first change that is not in one
	checkpointAt    = 2 << 20         // bytes of unsaved state that do not wait for that
)

// signal wakes a goroutine. Raising it twice is the same as once.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (c signal) raise() {
	select {
	case c <- struct{}{}:
	default:
	}
}

// commitLoop is the committer. It never waits for a batch to fill: a batch is
// whatever was appended while the previous one was being written.
func (s *Store) commitLoop() {
	spare := new(batch)
	for {
		b := s.takeBatch(spare)
		if b == nil {
			return
		}
		err := s.Err()
		if err == nil && s.opts.Replica {
			err = s.replicate(b)
		} else if err == nil {
			if err = s.commit(b); err != nil {
				err = s.fail(err)
			}
		}
		for _, w := range b.waiters {
			if err != nil {
				w.waiter.Stored(nil, err)
			} else {
				w.waiter.Stored(b.placed[w.from:w.to:w.to], nil)
			}
		}
		runtime.Gosched() // or those it woke wait up to 10 ms, while it and Badger pass one processor to and fro
		clear(b.waiters)
		spare = b
		if cap(b.Bytes) > 4*batchTarget {
			spare = new(batch)
		}
	}
}

// takeBatch swaps the pending batch for an empty one. It returns nil once the
// store is closing and nothing is left.
func (s *Store) takeBatch(next *batch) *batch {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.pending.empty() {
		if s.closing {
			return nil
		}
		s.work.Wait()
	}
	b := s.pending
	b.leader = s.leader
	next.Reset(b.End())
	*next = batch{Commit: next.Commit, placed: next.placed[:0], waiters: next.waiters[:0]}
	s.pending = next
	s.room.Broadcast()
	return b
}

func (s *Store) commit(b *batch) error {
	if len(b.Bytes) > 0 {
		b.Finish()
		if err := s.awaitSpace(int64(len(b.Bytes))); err != nil {
			return err
		}
		if s.active.isFull(&s.opts, len(b.Bytes)) {
			if err := s.roll(); err != nil {
				return err
			}
		}
		if err := s.write(&b.Commit); err != nil {
			return err
		}
	}
	if b.mustSync {
		if err := s.sync(); err != nil {
			return err
		}
	} else {
		s.unsynced.raise()
	}
	if len(b.Bytes) > 0 {
		if err := s.show(&b.Commit); err != nil {
			return err
		}
	}
	if b.mustRoll && !s.active.isEmpty() {
		return s.roll()
	}
	return nil
}

func (s *Store) write(c *format.Commit) error {
	if err := s.active.write(c); err != nil {
		return fmt.Errorf("write to %s: %w", s.active.dir, err)
	}
	s.written.Store(c.End())
	return nil
}

// show applies a commit that has just been written.
func (s *Store) show(c *format.Commit) error {
	s.recent.add(c.Bytes)
	if err := s.apply(s.active, c); err != nil {
		return err
	}
	s.unsaved.raise()
	if s.state.Unsaved() >= checkpointAt {
		s.overfull.raise()
	}
	return nil
}

// roll starts a new segment. The old one is synced first, so that only the last
// segment can ever have a torn tail.
func (s *Store) roll() error {
	if err := s.sync(); err != nil {
		return err
	}
	old := s.active
	if err := s.startSegment(old.end.Load()); err != nil {
		return err
	}
	s.full <- old
	return nil
}

// sync makes all that has been written durable.
func (s *Store) sync() error {
	s.syncMu.Lock()
	defer s.syncMu.Unlock()
	written := s.written.Load()
	// After a failure the kernel may have dropped the pages, and a second try would report success.
	if err := s.Err(); err != nil || written == s.synced {
		return err
	}
	err := s.active.db.Sync()
	if err == nil {
		s.synced = written
		err = s.status.noteSynced(written)
	}
	if err != nil {
		return s.fail(err)
	}
	return nil
}

// syncLoop syncs what the committer did not. Like checkpointLoop, it sets no
// timer while the store is idle.
func (s *Store) syncLoop(ctx context.Context) {
	for await(ctx, s.unsynced, s.opts.SyncInterval, nil) {
		if s.sync() != nil {
			return
		}
	}
}

func (s *Store) checkpointLoop(ctx context.Context) {
	for await(ctx, s.unsaved, checkpointEvery, s.overfull) && s.checkpoint() == nil {
		if s.followRetention() != nil || s.compactState(ctx) != nil {
			return
		}
	}
}

// await waits for start, and then for the delay or for hurry. It returns false if ctx ends first.
func await(ctx context.Context, start signal, delay time.Duration, hurry signal) bool {
	select {
	case <-ctx.Done():
		return false
	case <-start:
	}
	select {
	case <-ctx.Done():
		return false
	case <-hurry:
	case <-time.After(delay):
	}
	return true
}

// checkpoint saves the state as far as it has been applied.
func (s *Store) checkpoint() error {
	s.checkpointMu.Lock()
	defer s.checkpointMu.Unlock()
	if err := s.Err(); err != nil {
		return err
	}
	if err := s.awaitSpace(3 * s.state.Unsaved()); err != nil { // its log, its table, and a merge of that
		return err
	}
	if err := s.state.Checkpoint(s.sync); err != nil {
		return s.fail(fmt.Errorf("checkpoint: %w", err))
	}
	s.wakeAppenders()
	return nil
}

func (s *Store) compactState(ctx context.Context) error {
	s.checkpointMu.Lock()
	defer s.checkpointMu.Unlock()
	err := s.state.Compact(ctx, s.measureFree()-s.opts.MinFreeBytes/2)
	if err != nil && !errors.Is(err, context.Canceled) {
		return s.fail(fmt.Errorf("compact the checkpoint: %w", err))
	}
	return err
}

func (s *Store) sealLoop() {
	for seg := range s.full {
		if s.Err() == nil {
			if err := s.seal(seg); err != nil {
				_ = s.fail(fmt.Errorf("seal %s: %w", seg.dir, err))
			}
		}
		close(seg.settled)
	}
}
