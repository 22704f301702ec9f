package bench

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemarkmq/tidemark/internal/pause"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

// Deliver sends at a steady rate to a reader in each group, whose pulls are waiting, and measures
// each message's way there. The sender never waits for an answer, so a stall counts
// against every message that it delays. Sends that fall due within one sleep,
// about a millisecond, leave together.
func (b *Bench) Deliver(ctx context.Context, perSecond int, duration time.Duration) (result Result, err error) {
	if err := within("the rate", perSecond, 1, 1_000_000); err != nil {
		return Result{}, err
	}
	b.progress.Store(0)
	ends, err := b.ends(ctx)
	if err != nil {
		return Result{}, err
	}
	offsets := map[int]int64{}
	for id, end := range ends {
		offsets[id] = end
	}
	total := max(uint64(duration.Seconds()*float64(perSecond)), 1)
	if total >= 1<<31 {
		return Result{}, fmt.Errorf("%d messages are too many for one run", total)
	}
	first := b.sequence.Add(total) - total

	group, running := errgroup.WithContext(ctx)
	reading, stopReading := context.WithCancelCause(running)
	defer stopReading(nil)
	readers := make([]*reader, b.options.Readers())
	for i := range readers {
		if readers[i], err = b.newReader(reading, b.newGroup(), remoting.FromLast, maps.Clone(offsets)); err != nil {
			return Result{}, err
		}
		defer readers[i].close()
		readers[i].delays = &Histogram{}
	}
	s, err := b.newSender(running)
	if err != nil {
		return Result{}, err
	}
	defer s.close()

	err = b.options.Measure(&result, func() error {
		group.Go(func() error { return s.pace(running, first, total, float64(perSecond)) })
		group.Go(func() error {
			if err := s.collect(first, total); err != nil {
				return err
			}
			due := s.stored.count * int64(len(readers))
			if err := poll(running, func() (bool, error) { return b.Progress() >= due, nil }); err != nil {
				return fmt.Errorf("%d of %d messages have arrived: %w", b.Progress(), due, err)
			}
			stopReading(errAllRead)
			return nil
		})
		for _, r := range readers {
			group.Go(func() error {
				if err := r.run(slices.Repeat([]int64{math.MaxInt64}, len(ends))); !errors.Is(context.Cause(reading), errAllRead) {
					return err
				}
				return nil
			})
		}
		return group.Wait()
	})
	var delays Histogram
	for _, r := range readers {
		if err == nil && r.read != s.stored {
			err = errors.New("the messages read are not those that were acknowledged")
		}
		delays.Merge(r.delays)
	}
	if err != nil {
		return Result{}, fmt.Errorf("delivering: %w", err)
	}
	b.stored.Merge(s.stored)
	result.Messages, result.Refused = delays.count, s.refused
	result.P50, result.P99 = delays.Quantile(0.5), delays.Quantile(0.99)
	return result, nil
}

var errAllRead = errors.New("every message has been read")

// pace makes total sends on schedule. A send's opaque is its place among them.
func (s *sender) pace(ctx context.Context, first, total uint64, perSecond float64) error {
	clock := &s.bench.bodies
	start := clock.Now()
	for i := range total {
		due := start + time.Duration(float64(i+1)/perSecond*float64(time.Second))
		if clock.Now() < due {
			if err := s.flush(); err != nil {
				return err
			}
			if !pause.For(ctx, due-clock.Now()) {
				return context.Cause(ctx)
			}
		}
		if err := s.add(int32(i), first+i, clock.Now()); err != nil {
			return err
		}
	}
	return s.flush()
}

// collect reads the answers to what pace sends.
func (s *sender) collect(first, total uint64) error {
	for range total {
		reply, err := s.receive(func() error { return nil })
		if err != nil {
			return err
		}
		if _, err := s.settle(reply, first+uint64(reply.Opaque)); err != nil {
			return err
		}
	}
	return nil
}
