package policies

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/base/histogram"
	"github.com/tidemarkmq/tidemark/internal/config"
	"github.com/tidemarkmq/tidemark/internal/policy/policyproc"
)

// supervisor keeps one plugin running, always or while it is wanted.
//
// A plugin that misbehaves but still lives serves on until its successor is
// ready, so facts that upset it for one group cost the other groups nothing.
type supervisor struct {
	name    string
	spec    policyproc.Spec
	timeout time.Duration
	pace    pace
	log     *slog.Logger
	gate    *gate
	tally   *tally
	edition *atomic.Uint64
	pinned  bool // set before run
	wanted  chan struct{}
	owned   sync.WaitGroup // the instances' goroutines

	mu       sync.Mutex
	current  *instance // nil if there is none
	down     error     // why there is none; nil if there need not be one
	starting bool      // a call is waiting for a launch
	changed  chan struct{}
	offers   *policyproc.Offers // of the latest instance
	lastUsed time.Time
}

func newSupervisor(name string, cfg *config.Config, opts Options, a allowance, previous *supervisor) *supervisor {
	p := cfg.Plugins[name]
	log := opts.Logger.With("plugin", name)
	if a.background {
		log = log.With("trial", true)
	}
	s := &supervisor{
		name: name, timeout: p.Timeout, pace: opts.pace, log: log, gate: newGate(a), tally: &tally{times: histogram.OfTimes()}, edition: opts.edition,
		spec: policyproc.Spec{
			Builtin: p.Builtin, Command: p.Command, Dir: cfg.Dir, SHA256: p.SHA256, Env: p.Env, Options: p.Options,
			MutualTLS: p.MutualTLS, Background: a.background, Logger: log,
		},
		wanted: make(chan struct{}, 1), changed: make(chan struct{}),
	}
	if s.timeout <= 0 {
		s.timeout = config.DefaultPlugin().Timeout
	}
	if previous != nil {
		s.tally = previous.tally
	}
	return s
}

// pin launches the plugin now, and has run keep it running.
func (s *supervisor) pin(ctx context.Context) error {
	s.pinned = true
	in, err := s.launch(ctx)
	if err != nil {
		return fmt.Errorf("start policy %q: %w", s.name, err)
	}
	s.set(in, nil)
	return nil
}

func (s *supervisor) launch(ctx context.Context) (*instance, error) {
	p, err := policyproc.Launch(ctx, s.spec)
	if err != nil {
		return nil, err
	}
	s.log.Debug("plugin started", "pid", p.PID(), "version", p.Description.Version)
	in := newInstance(p)
	s.owned.Go(func() { in.watch(s.pace) })
	return in, nil
}

// set changes the instance that calls go to, and retires the one before.
func (s *supervisor) set(in *instance, down error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.setLocked(in, down)
}

func (s *supervisor) setLocked(in *instance, down error) {
	if old := s.current; old != nil {
		s.owned.Go(old.retire)
	}
	if in != nil {
		if s.offers != nil && *s.offers != in.Offers {
			s.edition.Add(1)
		}
		s.offers = &in.Offers
		s.tally.works()
	}
	s.current, s.down, s.starting = in, down, false
	close(s.changed)
	s.changed = make(chan struct{})
}

// run returns when ctx ends, once the plugin has stopped. Only it changes s.current, after pin.
func (s *supervisor) run(ctx context.Context) {
	defer s.owned.Wait()
	defer s.set(nil, errClosed)

	var retry <-chan time.Time // set while a replacement is due
	delay := s.pace.firstRetry
	replace := func(why string, err error) {
		s.tally.fault(err)
		if retry == nil {
			retry = time.After(delay)
			delay = min(2*delay, s.pace.lastRetry)
		}
		s.log.Warn(why, "error", err)
	}
	forgive := func() {
		if retry == nil && time.Since(s.current.since) >= s.pace.steadyAfter {
			delay = s.pace.firstRetry
		}
	}
	launch := func() bool {
		in, err := s.launch(ctx)
		switch {
		case err == nil:
			s.set(in, nil)
		case ctx.Err() == nil:
			if replace("plugin did not start", err); s.current == nil {
				s.set(nil, err)
			}
		}
		return err == nil
	}

	for {
		var ended <-chan struct{}
		var faults <-chan error
		var idle <-chan time.Time
		if in := s.current; in != nil {
			ended = in.Done()
			if retry == nil {
				faults = in.faults
			}
			if !s.pinned {
				idle = time.After(s.pace.idleAfter / 4)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-s.wanted:
			launch()
		case <-ended:
			err := s.current.Err()
			forgive()
			replace("plugin ended", err)
			s.set(nil, err)
		case err := <-faults:
			forgive()
			replace("plugin misbehaved, and will be replaced", err)
		case <-retry:
			if retry = nil; !s.pinned && s.current == nil {
				s.set(nil, nil) // the next call launches it
			} else if launch() {
				s.tally.restarted()
				s.log.Info("plugin replaced", "pid", s.current.PID())
			}
		case <-idle:
			if s.stopIfIdle() {
				retry = nil
			}
		}
	}
}

func (s *supervisor) stopIfIdle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	idle := time.Since(s.lastUsed) >= s.pace.idleAfter
	if idle {
		s.setLocked(nil, nil)
	}
	return idle
}

// acquire returns the instance to call, which lives at least until its
// calls.Done. It waits only for a plugin that is started on demand.
func (s *supervisor) acquire(ctx context.Context) (*instance, error) {
	for {
		s.mu.Lock()
		in, down, changed := s.current, s.down, s.changed
		s.lastUsed = time.Now()
		switch {
		case in != nil:
			if down = in.Err(); down == nil {
				in.calls.Add(1)
			}
		case down == nil && !s.starting:
			s.starting = true
			s.wanted <- struct{}{} // has room: run takes it before starting is cleared
		}
		s.mu.Unlock()
		switch {
		case errors.Is(down, errClosed):
			return nil, down
		case down != nil:
			return nil, fmt.Errorf("%w: %w", errDown, down)
		case in != nil:
			return in, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, fmt.Errorf("wait for it to start: %w", context.Cause(ctx))
		}
	}
}

// offered returns the calls that the plugin last offered, if it has ever run.
func (s *supervisor) offered() (offers policyproc.Offers, known bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.offers == nil {
		return offers, false
	}
	return *s.offers, true
}
