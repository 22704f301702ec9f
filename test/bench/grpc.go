package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	v2 "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"

	"github.com/tidemarkmq/tidemark/internal/cli/bench"
	"github.com/tidemarkmq/tidemark/test/harness"
)

// inFlightTarget is the most anonymous memory that Tidemark may need with a million messages in flight.
const inFlightTarget = 300e6

// runGRPC sends for a while and then consumes what it sent, round after round.
// The untimed rounds are shown too, so that one can see whether Apache's JVMs have stopped getting faster.
func (r *runner) runGRPC(ctx context.Context, s *server, at key) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	g, err := newGRPCLoad(ctx, s)
	if err != nil {
		return err
	}
	round := func(name string) (sent, consumed bench.Result, err error) {
		end := time.Now().Add(r.duration)
		if sent, err = g.send(func(int) bool { return time.Now().Before(end) }); err == nil {
			consumed, err = g.consume()
		}
		if err = errors.Join(err, s.err); err == nil {
			r.say("%s, %s, %s:  %s sent/s  %s consumed/s", at.peer, at.mode, name, format(sent.PerSecond()), format(consumed.PerSecond()))
		}
		return sent, consumed, err
	}
	for began, warm := time.Now(), false; !warm; warm = at.peer != apache || time.Since(began) >= r.warmUp {
		if _, _, err := round("warming up"); err != nil {
			return err
		}
	}
	for range r.rounds {
		sent, consumed, err := round("timed")
		if err != nil {
			return err
		}
		for _, row := range grpcSendRows {
			r.samples.add(at, row, row.of(sent))
		}
		for _, row := range grpcConsumeRows {
			r.samples.add(at, row, row.of(consumed))
		}
	}
	return nil
}

// runInFlight has a new Tidemark give out messages that nobody acknowledges: a tenth of them at a time.
func (r *runner) runInFlight(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	dir := filepath.Join(r.dir, "in-flight")
	defer os.RemoveAll(dir)
	s, err := r.start(ctx, tidemark, r.modes[0], dir)
	if err != nil {
		return err
	}
	defer s.kill()
	g, err := newGRPCLoad(ctx, s)
	if err != nil {
		return err
	}
	const layout = "%-40s %12s %20s\n"
	fmt.Printf("\n"+layout, "Tidemark's memory, fsync = "+r.modes[0], "Anonymous", "With mapped files")
	var (
		first  *v2.Message
		once   sync.Once
		memory int64
	)
	for tenths := 1; tenths <= 10; tenths++ {
		count := r.inFlight * tenths / 10
		if _, err := g.send(func(sent int) bool { return sent < count }); err != nil {
			return err
		}
		err := g.receiveAll(func(_ *link, messages []*v2.Message, next func() error) error {
			once.Do(func() { first = messages[0] })
			return next()
		})
		if memory = s.memory(); err != nil {
			return err
		}
		fmt.Printf(layout, format(float64(count))+" messages in flight", format(float64(memory)/1e6)+" MB", format(float64(s.total(harness.ResidentBytes))/1e6)+" MB")
	}
	// None came twice. That the oldest receipt is still good shows that the broker has not just forgotten them.
	err = errors.Join(g.ack(g.consumers[0], first, func() error { return nil }), g.consumers[0].finish(), s.err)
	if err == nil && r.inFlight <= 1_000_000 && memory >= inFlightTarget {
		return fmt.Errorf("the target of %.0f MB with messages in flight is missed", inFlightTarget/1e6)
	}
	return err
}
