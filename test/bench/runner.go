package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tidemarkmq/tidemark/internal/cli/bench"
	"github.com/tidemarkmq/tidemark/test/harness"
)

type runner struct {
	*settings
	dir     string
	began   time.Time
	samples samples

	binary    string // Tidemark's
	classPath string // of JavaLoad
}

func (r *runner) say(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%4.0f s  %s\n", time.Since(r.began).Seconds(), fmt.Sprintf(format, args...))
}

// runAll gives each peer the machine to itself, once in each mode.
func (r *runner) runAll(ctx context.Context) error {
	if err := r.build(); err != nil {
		return err
	}
	var failures []error
	for _, mode := range r.modes {
		for _, peer := range r.peers {
			err := r.runPeer(ctx, peer, mode)
			if ctx.Err() != nil {
				return context.Cause(ctx)
			} else if err != nil {
				failures = append(failures, fmt.Errorf("%s, %s: %w", peer, mode, err))
			}
		}
	}
	return errors.Join(failures...)
}

// build compiles and fetches first, so that no start is timed with a download in it.
func (r *runner) build() (err error) {
	r.say("building")
	if slices.Contains(r.peers, tidemark) {
		if r.binary, err = harness.Build(r.dir); err != nil {
			return err
		}
	}
	if slices.Contains(r.peers, apache) {
		if err := fetchApache(); err != nil {
			return err
		}
	}
	if slices.Contains(r.peers, apache) && r.grpc {
		if _, err := harness.ProxyClassPath(); err != nil {
			return err
		}
	}
	if slices.Contains(r.clients, javaClient) {
		r.classPath, err = compileJavaLoad(r.dir)
	}
	return err
}

func (r *runner) runPeer(ctx context.Context, peer, mode string) error {
	dir := filepath.Join(r.dir, peer+"-"+mode)
	defer os.RemoveAll(dir)
	r.say("%s, %s: starting", peer, mode)
	start := time.Now()
	s, err := r.start(ctx, peer, mode, dir)
	if err != nil {
		return err
	}
	defer s.kill()
	if r.grpc {
		return r.runGRPC(ctx, s, key{peer: peer, mode: mode, client: grpcClient})
	}
	at := key{peer: peer, mode: mode, client: rawClient}
	if peer != limit {
		r.samples.add(at, startRow, time.Since(start).Seconds())
	}
	if peer == apache && r.warmUp > 0 {
		r.say("%s, %s: warming up", peer, mode)
		if err := warmUp(ctx, s, r.warmUp); err != nil {
			return fmt.Errorf("warming up: %w", err)
		}
	}

	if slices.Contains(r.clients, rawClient) {
		if err := r.runWorks(ctx, s, at, r.rounds, rawLoad); err != nil {
			return err
		}
		if peer != limit {
			r.samples.add(at, memoryRow, float64(s.memory())/1e6)
		}
	}
	if slices.Contains(r.clients, javaClient) && peer != limit && s.err == nil {
		java, err := startJavaLoad(ctx, dir, r.classPath, s)
		if err != nil {
			return err
		}
		defer java.close()
		if err := java.warmUp(ctx, r.warmUp/2); err != nil {
			return fmt.Errorf("warming up the Java client: %w", err)
		}
		at.client = javaClient
		if err := r.runWorks(ctx, s, at, r.javaRounds, java.load); err != nil {
			return err
		}
	}
	return s.err
}

// load runs one work for a time, on a topic that has been made for it.
type load func(ctx context.Context, b *bench.Bench, w work, duration time.Duration) (bench.Result, error)

func rawLoad(ctx context.Context, b *bench.Bench, w work, duration time.Duration) (bench.Result, error) {
	switch w.kind {
	case drain:
		return b.Drain(ctx, duration)
	case deliver:
		return b.Deliver(ctx, w.rate(), duration)
	default:
		return b.SendUpTo(ctx, duration, roundBytes/int64(w.options.Size))
	}
}

func (r *runner) runWorks(ctx context.Context, s *server, at key, rounds int, run load) error {
	for _, w := range works {
		if slices.Contains(r.rows, w.name) && (at.peer != limit || w.kind == send) && (at.client != javaClient || w.suitsJava()) {
			if err := r.runWork(ctx, s, at, rounds, run, w); err != nil {
				return fmt.Errorf("row %s, %s client: %w", w.name, at.client, err)
			}
		}
	}
	return nil
}

func (r *runner) runWork(ctx context.Context, s *server, at key, rounds int, run load, w work) error {
	b, err := s.bench(ctx, w.options)
	if err != nil {
		return err
	}
	defer b.Close()
	if w.kind == drain {
		if _, err := b.Fill(ctx, max(r.backlog/int64(min(w.options.Readers(), 10)), 1)); err != nil {
			return err
		}
	}
	// An untimed run first, in which the broker makes its queues' files.
	if _, err := run(ctx, b, w, r.duration/2); err != nil {
		return err
	}
	for range rounds {
		result, err := run(ctx, b, w, r.duration)
		switch {
		case err != nil || s.err != nil:
			return errors.Join(err, s.err)
		case result.Messages == 0:
			return errors.New("not one message got through")
		}
		figures := ""
		for _, row := range w.rows {
			r.samples.add(at, row, row.of(result))
			figures += "  " + format(row.of(result)) + " " + row.unit
		}
		if result.Refused > 0 {
			figures += fmt.Sprintf("  (%d sends refused as busy)", result.Refused)
		}
		r.say("%s, %s, %s client, %s:%s", at.peer, at.mode, at.client, w.name, figures)
	}
	return nil
}

// warmUp takes a JVM through each kind of work.
func warmUp(ctx context.Context, s *server, duration time.Duration) error {
	b, err := s.bench(ctx, usual)
	if err != nil {
		return err
	}
	defer b.Close()
	if _, err := b.Send(ctx, duration*3/5); err != nil {
		return err
	}
	if _, err := b.Drain(ctx, duration/5); err != nil {
		return err
	}
	_, err = b.Deliver(ctx, deliverRate, duration/5)
	return err
}
