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
	"github.com/tidemarkmq/tidemark/internal/pause"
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

// runAll gives each peer the machine to itself, once in each mode. One that fails does not stop the others.
func (r *runner) runAll(ctx context.Context) error {
	var failures []error
	fail := func(what string, err error) {
		if err != nil {
			r.say("%s: failed", what)
			failures = append(failures, fmt.Errorf("%s: %w", what, err))
		}
	}
	r.say("building")
	ready := slices.DeleteFunc(slices.Clone(r.peers), func(peer string) bool {
		err := r.buildPeer(peer)
		fail(peer, err)
		return err != nil
	})
	var rest time.Duration
	for _, mode := range r.modes {
		for _, peer := range ready {
			// A virtual machine may keep freed memory for a moment, in which the next server would get it more cheaply.
			if !pause.For(ctx, rest) || ctx.Err() != nil {
				return context.Cause(ctx)
			}
			fail(peer+", "+mode, r.runPeer(ctx, peer, mode))
			rest = r.rest
		}
	}
	return errors.Join(failures...)
}

func (r *runner) build() error {
	r.say("building")
	for _, peer := range r.peers {
		if err := r.buildPeer(peer); err != nil {
			return err
		}
	}
	return nil
}

// buildPeer compiles and fetches first, so that no start is timed with a download in it.
func (r *runner) buildPeer(peer string) (err error) {
	switch peer {
	case tidemark:
		r.binary, err = harness.Build(r.dir)
	case apache:
		if err = fetchApache(); err == nil && r.grpc {
			_, err = harness.ProxyClassPath()
		}
	case natsPeer:
		_, err = harness.NATSProgram()
	case kafka:
		_, err = harness.KafkaClassPath()
	}
	if err == nil && servesStockClients(peer) && slices.Contains(r.clients, javaClient) && r.classPath == "" {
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
	if (peer == apache || peer == kafka) && r.warmUp > 0 {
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
	if slices.Contains(r.clients, javaClient) && servesStockClients(peer) && s.err == nil {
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
type load func(ctx context.Context, b topic, w work, duration time.Duration) (bench.Result, error)

func rawLoad(ctx context.Context, b topic, w work, duration time.Duration) (bench.Result, error) {
	switch w.kind {
	case drain:
		return b.Drain(ctx, duration)
	case deliver:
		return b.Deliver(ctx, w.rate(), duration)
	default:
		return b.SendUpTo(ctx, duration, roundBytes/int64(w.options.Size))
	}
}

// runWorks goes on after a work that fails, but not after a second, which shows a server that is stuck or gone.
func (r *runner) runWorks(ctx context.Context, s *server, at key, rounds int, run load) error {
	var failures []error
	for _, w := range works {
		if len(failures) < 2 && slices.Contains(r.rows, w.name) && (at.peer != limit || w.kind == send) && (at.client != javaClient || w.suitsJava()) {
			if err := r.runWork(ctx, s, at, rounds, run, w); err != nil {
				failures = append(failures, fmt.Errorf("row %s, %s client: %w", w.name, at.client, err))
			}
			if w.kind == deliver {
				pause.For(ctx, r.rest/2) // Tidemark keeps its commits small for 2 s after a modest sender
			}
		}
	}
	return errors.Join(failures...)
}

func (r *runner) runWork(ctx context.Context, s *server, at key, rounds int, run load, w work) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute+time.Duration(r.backlog)*50*time.Microsecond+time.Duration(rounds+1)*2*r.duration)
	defer cancel()
	b, err := s.topic(ctx, w)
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

// warmUp takes a JVM through each kind of work, and stores no more than three runs would.
// Most of it is small sends, since a JVM compiles what it has run often.
func warmUp(ctx context.Context, s *server, duration time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute+2*duration)
	defer cancel()
	for _, step := range []struct {
		options bench.Options
		tenths  map[kind]time.Duration
	}{
		{small, map[kind]time.Duration{send: 3}},
		{single, map[kind]time.Duration{send: 1}},
		{batched, map[kind]time.Duration{send: 1}},
		{usual, map[kind]time.Duration{send: 1, drain: 2, deliver: 2}},
	} {
		b, err := s.topic(ctx, work{kind: send, options: step.options})
		if err != nil {
			return err
		}
		defer b.Close()
		for _, kind := range []kind{send, drain, deliver} {
			if tenths := step.tenths[kind]; tenths > 0 {
				if _, err := rawLoad(ctx, b, work{kind: kind, options: step.options}, duration*tenths/10); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
