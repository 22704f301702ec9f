package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemarkmq/tidemark/internal/cli/bench"
	"github.com/tidemarkmq/tidemark/internal/pause"
)

// foreignTopic is a topic on a server that does not speak RocketMQ's protocol, through a client of its own.
type foreignTopic interface {
	// producer opens a connection for sends that are numbered below slots.
	producer(ctx context.Context, slots int) (producer, error)
	// group returns the readers of a new group, which starts at the first message or after the last.
	group(ctx context.Context, fromFirst bool) ([]reader, error)
	// count asks how many messages the server holds.
	count(ctx context.Context) (int64, error)
	close()
}

// producer has one goroutine send while another, or the same, waits.
type producer interface {
	// send may use the bodies until its slot is acknowledged. n counts all the topic's sends.
	send(slot int, n uint64, bodies [][]byte) error
	// acknowledged waits for any send to be stored.
	acknowledged(ctx context.Context) (slot int, err error)
	close()
}

type reader interface {
	// read passes on each body, until ctx ends.
	read(ctx context.Context, got func(body []byte)) error
	close()
}

// foreignLoad does to a foreignTopic what bench.Bench does to RocketMQ's: the same work, bodies and checks.
type foreignLoad struct {
	topic   foreignTopic
	name    string
	options bench.Options
	bodies  bench.Bodies
	sends   atomic.Uint64
	stored  bench.Tally
}

func (l *foreignLoad) Topic() string { return l.name }

func (l *foreignLoad) Close() { l.topic.close() }

func (l *foreignLoad) Fill(ctx context.Context, messages int64) (bench.Result, error) {
	return l.SendUpTo(ctx, math.MaxInt64, messages)
}

func (l *foreignLoad) SendUpTo(ctx context.Context, duration time.Duration, messages int64) (result bench.Result, err error) {
	senders := make([]*foreignSender, l.options.Connections)
	for i := range senders {
		if senders[i], err = l.newSender(ctx, l.options.InFlight); err != nil {
			return result, err
		}
		defer senders[i].close()
	}
	var taken atomic.Int64
	each, start := int64(l.options.PerSend()), l.bodies.Now()
	more := func() bool { return l.bodies.Now()-start < duration && taken.Add(each)-each < messages }
	err = l.options.Measure(&result, func() error {
		tasks, ctx := errgroup.WithContext(ctx)
		for _, s := range senders {
			tasks.Go(func() error { return s.keepBusy(ctx, more) })
		}
		return tasks.Wait()
	})
	if err != nil {
		return result, fmt.Errorf("sending: %w", err)
	}
	for _, s := range senders {
		l.stored.Merge(s.stored)
		result.Messages += s.stored.Count()
	}
	held, err := l.topic.count(ctx)
	if err == nil && held != l.stored.Count() {
		err = fmt.Errorf("the server holds %d messages, and acknowledged %d", held, l.stored.Count())
	}
	return result, err
}

func (l *foreignLoad) Drain(ctx context.Context, duration time.Duration) (result bench.Result, err error) {
	for start := time.Now(); err == nil && (result.Messages == 0 || time.Since(start) < duration); {
		var a *audience
		if a, err = l.join(ctx, true); err == nil {
			err = l.options.Measure(&result, func() error { return a.read(ctx, l.stored.Count()) })
			err = cmp.Or(err, a.check(l.stored))
			result.Messages += l.stored.Count() * int64(len(a.groups))
			a.close()
		}
	}
	return result, err
}

// Deliver first sends for a while without timing, since a client may connect only when it first reads.
func (l *foreignLoad) Deliver(ctx context.Context, perSecond int, duration time.Duration) (result bench.Result, err error) {
	const leadIn = 200 * time.Millisecond
	total := int((leadIn + duration).Seconds() * float64(perSecond))
	s, err := l.newSender(ctx, total)
	if err != nil {
		return result, err
	}
	defer s.close()
	a, err := l.join(ctx, false)
	if err != nil {
		return result, err
	}
	defer a.close()
	start := l.bodies.Now()
	a.timedFrom = start + leadIn
	first := l.sends.Add(uint64(total)) - uint64(total)
	tasks, running := errgroup.WithContext(ctx)
	tasks.Go(func() error { return a.read(running, int64(total*l.options.PerSend())) })
	tasks.Go(func() error {
		for slot := range total {
			due := start + time.Duration(slot+1)*time.Second/time.Duration(perSecond)
			if wait := due - l.bodies.Now(); wait > 0 && !pause.For(running, wait) {
				return context.Cause(running)
			}
			if err := s.post(slot, first+uint64(slot)); err != nil {
				return err
			}
		}
		return nil
	})
	tasks.Go(func() error {
		for range total {
			slot, err := s.acknowledged(running)
			if err != nil {
				return err
			}
			s.settle(first + uint64(slot))
		}
		return nil
	})
	if err := cmp.Or(tasks.Wait(), a.check(s.stored)); err != nil {
		return result, fmt.Errorf("delivering: %w", err)
	}
	l.stored.Merge(s.stored)
	result.Messages, result.P99 = s.stored.Count()*int64(len(a.groups)), a.p99()
	return result, nil
}

// foreignSender is one connection's sends.
type foreignSender struct {
	producer
	load   *foreignLoad
	slots  [][][]byte // the bodies of each
	stored bench.Tally
}

func (l *foreignLoad) newSender(ctx context.Context, slots int) (*foreignSender, error) {
	p, err := l.topic.producer(ctx, slots)
	s := &foreignSender{producer: p, load: l, slots: make([][][]byte, slots)}
	for i := range s.slots {
		for range l.options.PerSend() {
			s.slots[i] = append(s.slots[i], make([]byte, l.options.Size))
		}
	}
	return s, err
}

func (s *foreignSender) post(slot int, n uint64) error {
	bodies, now := s.slots[slot], s.load.bodies.Now()
	for i := range bodies {
		bodies[i] = s.load.bodies.Append(bodies[i][:0], n*uint64(len(bodies))+uint64(i), now)
	}
	return s.send(slot, n, bodies)
}

func (s *foreignSender) settle(n uint64) {
	each := uint64(s.load.options.PerSend())
	for i := range each {
		s.stored.Add(n*each + i)
	}
}

// keepBusy keeps a send in flight in every slot, for as long as more says so.
func (s *foreignSender) keepBusy(ctx context.Context, more func() bool) (err error) {
	sends, inFlight := make([]uint64, len(s.slots)), 0
	refill := func(slot int) {
		if more() {
			inFlight++
			sends[slot] = s.load.sends.Add(1) - 1
			err = s.post(slot, sends[slot])
		}
	}
	for slot := 0; slot < len(sends) && err == nil; slot++ {
		refill(slot)
	}
	for ; inFlight > 0 && err == nil; inFlight-- {
		var slot int
		if slot, err = s.acknowledged(ctx); err == nil {
			s.settle(sends[slot])
			refill(slot)
		}
	}
	return err
}

// audience is the groups that read a topic at once.
type audience struct {
	bodies    *bench.Bodies
	groups    [][]*listener
	timedFrom time.Duration // the delays of messages sent since are counted
}

// listener is a reader, and what it has read.
type listener struct {
	reader
	heard   bench.Tally
	delays  bench.Histogram
	damaged bool
}

func (l *foreignLoad) join(ctx context.Context, fromFirst bool) (*audience, error) {
	a := &audience{bodies: &l.bodies, groups: make([][]*listener, l.options.Readers()), timedFrom: math.MaxInt64}
	for i := range a.groups {
		readers, err := l.topic.group(ctx, fromFirst)
		for _, r := range readers {
			a.groups[i] = append(a.groups[i], &listener{reader: r})
		}
		if err != nil {
			a.close()
			return nil, fmt.Errorf("joining a group: %w", err)
		}
	}
	return a, nil
}

// read returns once each group has read that many messages.
func (a *audience) read(ctx context.Context, messages int64) error {
	tasks, ctx := errgroup.WithContext(ctx)
	for _, group := range a.groups {
		reading, stop := context.WithCancel(ctx)
		defer stop()
		var heard atomic.Int64
		for _, l := range group {
			tasks.Go(func() error {
				err := l.read(reading, func(body []byte) {
					sequence, sentAt, intact := a.bodies.Check(body)
					l.heard.Add(sequence)
					l.damaged = l.damaged || !intact
					if sentAt >= a.timedFrom {
						l.delays.Add(a.bodies.Now() - sentAt)
					}
					if heard.Add(1) == messages {
						stop()
					}
				})
				if n := heard.Load(); n < messages {
					return fmt.Errorf("%d of %d messages have arrived: %w", n, messages, err)
				}
				return nil
			})
		}
	}
	return tasks.Wait()
}

// check makes sure that each group has read what was stored, whole and once.
func (a *audience) check(stored bench.Tally) error {
	for _, group := range a.groups {
		var heard bench.Tally
		for _, l := range group {
			if heard.Merge(l.heard); l.damaged {
				return errors.New("a body is not one that was sent")
			}
		}
		if heard != stored {
			return fmt.Errorf("the %d messages read are not the %d that were acknowledged", heard.Count(), stored.Count())
		}
	}
	return nil
}

func (a *audience) p99() time.Duration {
	var all bench.Histogram
	for _, group := range a.groups {
		for _, l := range group {
			all.Merge(&l.delays)
		}
	}
	return all.Quantile(0.99)
}

func (a *audience) close() {
	for _, group := range a.groups {
		for _, l := range group {
			l.close()
		}
	}
}
