package bench

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/message"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

// Send sends as fast as the broker answers, for a time.
func (b *Bench) Send(ctx context.Context, duration time.Duration) (Result, error) {
	return b.send(ctx, duration, math.MaxInt64)
}

// Fill sends as fast as the broker answers, until it has taken that many more messages.
func (b *Bench) Fill(ctx context.Context, messages int64) (Result, error) {
	return b.send(ctx, math.MaxInt64, messages)
}

func (b *Bench) send(ctx context.Context, duration time.Duration, messages int64) (result Result, err error) {
	b.progress.Store(0)
	group, running := errgroup.WithContext(ctx)
	senders := make([]*sender, b.options.Connections)
	for i := range senders {
		if senders[i], err = b.newSender(running); err != nil {
			return Result{}, err
		}
		defer senders[i].close()
	}
	var budget atomic.Int64
	budget.Store(messages)
	err = b.measure(&result, func() error {
		start := b.bodies.now()
		for _, s := range senders {
			group.Go(func() error { return s.run(start, duration, &budget) })
		}
		return group.Wait()
	})
	if err != nil {
		return Result{}, fmt.Errorf("sending: %w", err)
	}
	var waits histogram
	for _, s := range senders {
		b.stored.merge(s.stored)
		waits.merge(&s.waits)
		result.Messages += s.stored.count
		result.Refused += s.refused
		result.Unsafe += s.unsafe
	}
	result.P50, result.P99 = waits.quantile(0.5), waits.quantile(0.99)
	if b.client != nil {
		_, err = b.ends(ctx)
	}
	return result, err
}

// sender is one connection's sends.
type sender struct {
	*link
	bench      *Bench
	body       []byte
	properties message.Properties

	stored  tally
	refused int64
	unsafe  int64
	waits   histogram
}

const idAt = len(message.UniqueKey) + 1

func (b *Bench) newSender(ctx context.Context) (*sender, error) {
	l, err := dial(ctx, b.address, b.options.Access, 32<<10)
	// Java's ids have 32 hex digits. The first half names the client.
	id := fmt.Sprintf("%016X%016X", b.bodies.epoch.UnixNano(), 0)
	properties := message.Properties(nil).Append(message.UniqueKey, id).Append("WAIT", "true").Append(message.Tags, "bench")
	return &sender{link: l, bench: b, properties: properties}, err
}

// add gathers the send of one message.
func (s *sender) add(opaque int32, sequence uint64, now time.Duration) error {
	b := s.bench
	var raw [8]byte
	binary.BigEndian.PutUint64(raw[:], sequence)
	for i, c := range raw {
		const digits = "0123456789ABCDEF"
		s.properties[idAt+16+2*i], s.properties[idAt+17+2*i] = digits[c>>4], digits[c&15]
	}
	fields := client.SendFields(b.queue(int(sequence%uint64(b.options.Queues))), b.bodies.epoch.Add(now), s.properties)
	s.body = b.bodies.append(s.body[:0], sequence, now)
	if s.link.add(remoting.SendMessageV2, opaque, s.body, fields[:]...); len(s.out) >= flushAt {
		return s.flush()
	}
	return nil
}

// settle counts the answer to a send, and reports whether the message was stored.
func (s *sender) settle(reply *remoting.Command, sequence uint64) (bool, error) {
	switch reply.Code {
	case remoting.Success, remoting.FlushDiskTimeout, remoting.SlaveNotAvailable, remoting.FlushSlaveTimeout:
		if s.stored.add(sequence); reply.Code != remoting.Success {
			s.unsafe++
		}
		return true, nil
	case remoting.SystemBusy, remoting.FlowControl:
		s.refused++
		return false, nil
	default:
		return false, reply.Err()
	}
}

// run keeps its share of sends in flight. A send's opaque is its slot.
func (s *sender) run(start, duration time.Duration, budget *atomic.Int64) error {
	type slot struct {
		sequence uint64
		sentAt   time.Duration
		busy     bool
	}
	b := s.bench
	slots, inFlight := make([]slot, b.options.InFlight), 0
	refill := func(i int32, now time.Duration) error {
		if now-start >= duration {
			return nil
		}
		slots[i] = slot{b.sequence.Add(1) - 1, now, true}
		inFlight++
		return s.add(i, slots[i].sequence, now)
	}
	for i := 0; i < len(slots) && budget.Add(-1) >= 0; i++ {
		if err := refill(int32(i), start); err != nil {
			return err
		}
	}
	for flush := s.flush; inFlight > 0; {
		reply, err := s.receive(flush)
		if err != nil {
			return err
		}
		i, now := reply.Opaque, b.bodies.now()
		if i < 0 || int(i) >= len(slots) || !slots[i].busy {
			return fmt.Errorf("an answer to request %d, which is not in flight", i)
		}
		slots[i].busy = false
		inFlight--
		stored, err := s.settle(reply, slots[i].sequence)
		if stored {
			s.waits.add(now - slots[i].sentAt)
			b.progress.Add(1)
		}
		if err == nil && (!stored || budget.Add(-1) >= 0) {
			err = refill(i, now)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
