package bench

import (
	"context"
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
	return b.SendUpTo(ctx, duration, math.MaxInt64)
}

// Fill sends as fast as the broker answers, until it has taken that many more messages.
func (b *Bench) Fill(ctx context.Context, messages int64) (Result, error) {
	return b.SendUpTo(ctx, math.MaxInt64, messages)
}

// SendUpTo ends at the first of the two limits, or with the batch that passes it.
func (b *Bench) SendUpTo(ctx context.Context, duration time.Duration, messages int64) (result Result, err error) {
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
	err = b.options.Measure(&result, func() error {
		start := b.bodies.Now()
		for _, s := range senders {
			group.Go(func() error { return s.run(start, duration, &budget) })
		}
		return group.Wait()
	})
	if err != nil {
		return Result{}, fmt.Errorf("sending: %w", err)
	}
	var waits Histogram
	for _, s := range senders {
		b.stored.Merge(s.stored)
		waits.Merge(&s.waits)
		result.Messages += s.stored.count
		result.Refused += s.refused
		result.Unsafe += s.unsafe
	}
	result.P50, result.P99 = waits.Quantile(0.5), waits.Quantile(0.99)
	if b.client != nil {
		_, err = b.ends(ctx)
	}
	return result, err
}

// sender is one connection's sends.
type sender struct {
	*link
	bench      *Bench
	body, item []byte
	properties message.Properties

	stored  Tally
	refused int64
	unsafe  int64
	waits   Histogram
}

const (
	idAt       = len(message.UniqueKey) + 1
	batchField = 11 // among client.SendFields
)

func (b *Bench) newSender(ctx context.Context) (*sender, error) {
	l, err := dial(ctx, b.address, b.options.Access, 32<<10)
	// Java's ids have 32 hex digits. The first half names the client.
	id := fmt.Sprintf("%016X%016X", b.bodies.epoch.UnixNano(), 0)
	properties := message.Properties(nil).Append(message.UniqueKey, id).Append("WAIT", "true").Append(message.Tags, "bench")
	return &sender{link: l, bench: b, properties: properties}, err
}

// add gathers one send. Its messages have the sequence numbers from send × PerSend on.
func (s *sender) add(opaque int32, send uint64, now time.Duration) error {
	b := s.bench
	code, batch := remoting.SendMessageV2, uint64(b.options.Batch)
	fields := client.SendFields(b.queue(b.queueOf(send)), b.bodies.epoch.Add(now), s.properties)
	if batch == 0 {
		s.name(send)
		s.body = b.bodies.Append(s.body[:0], send, now)
	} else {
		code, fields[batchField], s.body = remoting.SendBatchMessage, remoting.Bool("m", true), s.body[:0]
		for sequence := send * batch; sequence < (send+1)*batch; sequence++ {
			s.name(sequence)
			s.item = b.bodies.Append(s.item[:0], sequence, now)
			s.body = remoting.AppendBatchItem(s.body, remoting.BatchItem{Body: s.item, Properties: s.properties})
		}
		s.name(^send) // a batch has an id of its own
	}
	if s.link.add(code, opaque, s.body, fields[:]...); len(s.out) >= flushAt {
		return s.flush()
	}
	return nil
}

// name puts n in the second half of the id in the properties.
func (s *sender) name(n uint64) {
	id := s.properties[idAt+16:][:16]
	for i := range id {
		id[i] = "0123456789ABCDEF"[n>>(60-4*i)&15]
	}
}

// settle counts the answer to a send, and reports whether its messages were stored.
func (s *sender) settle(reply *remoting.Command, send uint64) (bool, error) {
	switch reply.Code {
	case remoting.Success, remoting.FlushDiskTimeout, remoting.SlaveNotAvailable, remoting.FlushSlaveTimeout:
		n := uint64(s.bench.options.PerSend())
		for i := range n {
			s.stored.Add(send*n + i)
		}
		if reply.Code != remoting.Success {
			s.unsafe += int64(n)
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
		send   uint64
		sentAt time.Duration
		busy   bool
	}
	b, each := s.bench, int64(s.bench.options.PerSend())
	slots, inFlight := make([]slot, b.options.InFlight), 0
	refill := func(i int32, now time.Duration) error {
		if now-start >= duration {
			return nil
		}
		slots[i] = slot{b.sequence.Add(1) - 1, now, true}
		inFlight++
		return s.add(i, slots[i].send, now)
	}
	for i := 0; i < len(slots) && budget.Add(-each) > -each; i++ {
		if err := refill(int32(i), start); err != nil {
			return err
		}
	}
	for flush := s.flush; inFlight > 0; {
		reply, err := s.receive(flush)
		if err != nil {
			return err
		}
		i, now := reply.Opaque, b.bodies.Now()
		if i < 0 || int(i) >= len(slots) || !slots[i].busy {
			return fmt.Errorf("an answer to request %d, which is not in flight", i)
		}
		slots[i].busy = false
		inFlight--
		stored, err := s.settle(reply, slots[i].send)
		if stored {
			s.waits.Add(now - slots[i].sentAt)
			b.progress.Add(each)
		}
		if err == nil && (!stored || budget.Add(-each) > -each) {
			err = refill(i, now)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
