package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/message"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

const messagesPerPull = 32

// Drain reads all that has been sent, as new groups that share the connections, each with one pull
// in flight per queue. It does so again, as other groups, until duration is spent. Joining is not timed.
func (b *Bench) Drain(ctx context.Context, duration time.Duration) (result Result, err error) {
	b.progress.Store(0)
	if b.stored.count == 0 {
		return Result{}, errors.New("there is nothing to drain")
	}
	ends, err := b.ends(ctx)
	for start := time.Now(); err == nil && (result.Messages == 0 || time.Since(start) < duration); {
		err = b.drainOnce(ctx, ends, &result)
	}
	if err != nil {
		return Result{}, fmt.Errorf("draining: %w", err)
	}
	return result, nil
}

func (b *Bench) drainOnce(ctx context.Context, ends []int64, result *Result) error {
	tasks, running := errgroup.WithContext(ctx)
	var readers []*reader
	each := min(max(b.options.Connections/b.options.Readers(), 1), len(ends))
	for range b.options.Readers() {
		name := b.newGroup()
		for i := range each {
			offsets := map[int]int64{}
			for id := i; id < len(ends); id += each {
				offsets[id] = 0
			}
			r, err := b.newReader(running, name, remoting.FromFirst, offsets)
			if err != nil {
				return err
			}
			defer r.close()
			readers = append(readers, r)
		}
	}
	err := b.options.Measure(result, func() error {
		for _, r := range readers {
			tasks.Go(func() error { return r.run(ends) })
		}
		return tasks.Wait()
	})
	for group := range slices.Chunk(readers, each) {
		var read Tally
		for _, r := range group {
			read.Merge(r.read)
		}
		result.Messages += read.count
		if err == nil && read != b.stored {
			return fmt.Errorf("the %d messages read are not the %d that were acknowledged", read.count, b.stored.count)
		}
	}
	return err
}

// Browse reads one queue after another, with one pull in flight, round and round, until ctx ends.
func (b *Bench) Browse(ctx context.Context) (result Result, err error) {
	b.progress.Store(0)
	ends, err := b.ends(ctx)
	if err != nil {
		return Result{}, err
	}
	err = b.options.Measure(&result, func() error {
		for id := 0; ; id = (id + 1) % len(ends) {
			r, err := b.newReader(ctx, b.newGroup(), remoting.FromFirst, map[int]int64{id: 0})
			if err != nil {
				return err
			}
			err = r.run(ends)
			if r.close(); err != nil {
				return err
			}
		}
	})
	if result.Messages = b.Progress(); ctx.Err() == nil {
		return Result{}, fmt.Errorf("browsing: %w", err)
	}
	return result, nil
}

func (b *Bench) newGroup() string {
	b.groups = append(b.groups, fmt.Sprintf("%s-%d", b.topic, len(b.groups)))
	return b.groups[len(b.groups)-1]
}

// reader is one connection of a push consumer. A pull's opaque is its queue.
type reader struct {
	*link
	bench   *Bench
	group   string
	offsets map[int]int64 // the next to read, by queue
	record  message.Stored

	read   Tally
	delays *Histogram // from send to arrival, if wanted
}

// newReader joins a group and asks where its queues start, as a consumer must.
// It reads from offsets whatever the answer, since the work has to be the same on every broker.
func (b *Bench) newReader(ctx context.Context, group string, from remoting.ConsumeFrom, offsets map[int]int64) (*reader, error) {
	l, err := dial(ctx, b.address, b.options.Access, 256<<10)
	if err != nil {
		return nil, err
	}
	r := &reader{link: l, bench: b, group: group, offsets: offsets}
	if err := r.join(from); err != nil {
		l.close()
		return nil, fmt.Errorf("joining group %s: %w", group, err)
	}
	return r, nil
}

func (r *reader) join(from remoting.ConsumeFrom) error {
	topic := r.bench.topic
	heartbeat, err := remoting.Marshal(remoting.HeartbeatData{
		ClientID: "bench@" + r.socket.LocalAddr().String(),
		Consumers: []remoting.ConsumerData{{
			Group: r.group, Type: remoting.PushConsumer, Model: remoting.Clustering, From: from,
			Subscriptions: []remoting.Subscription{{Topic: topic, Expression: "*", Version: time.Now().UnixMilli()}},
		}},
	})
	if err != nil {
		return err
	}
	group := remoting.String("consumerGroup", r.group)
	if _, err := r.call(remoting.Heartbeat, heartbeat); err != nil {
		return err
	}
	if _, err := r.call(remoting.GetConsumerList, nil, group); err != nil {
		return err
	}
	for id := range r.offsets {
		_, err := r.call(remoting.QueryConsumerOffset, nil, group, remoting.String("topic", topic), remoting.Int("queueId", id))
		if err != nil && !remoting.HasCode(err, remoting.QueryNotFound) {
			return err
		}
	}
	return nil
}

func (r *reader) pull(id int) {
	offset := r.offsets[id]
	pull := client.Pull{Group: r.group, Queue: r.bench.queue(id), Offset: offset, Commit: offset, Max: messagesPerPull, Hold: 15 * time.Second}
	fields := pull.Fields()
	r.add(remoting.PullMessage, int32(id), nil, fields[:]...)
}

// run reads each queue up to its end.
func (r *reader) run(ends []int64) error {
	open := 0
	for id, offset := range r.offsets {
		if offset < ends[id] {
			r.pull(id)
			open++
		}
	}
	for flush := r.flush; open > 0; {
		reply, err := r.receive(flush)
		if err != nil {
			return err
		}
		id := int(reply.Opaque)
		if err := r.check(id, reply); err != nil {
			return fmt.Errorf("queue %d, offset %d: %w", id, r.offsets[id], err)
		}
		switch {
		case r.offsets[id] >= ends[id]:
			open--
		case reply.Code == remoting.PullNotFound && r.delays == nil:
			return fmt.Errorf("queue %d has no message at offset %d, though it ends at %d", id, r.offsets[id], ends[id])
		default:
			r.pull(id)
		}
	}
	return nil
}

// check takes in the answer to a pull.
func (r *reader) check(id int, reply *remoting.Command) (err error) {
	switch reply.Code {
	case remoting.Success, remoting.PullNotFound, remoting.PullRetryImmediately:
	default:
		return reply.Err()
	}
	first, ok := r.offsets[id]
	if !ok {
		return errors.New("an answer to a pull that was not made")
	}
	b, m, next, now := r.bench, &r.record, first, r.bench.bodies.Now()
	for rest := reply.Body; len(rest) > 0; next++ {
		if _, rest, err = remoting.ReadRecord(rest, m); err != nil {
			return err
		}
		sequence, sentAt, intact := b.bodies.Check(m.Body)
		switch {
		case m.Offset != next || int(m.Queue) != id || m.Topic != b.topic:
			return fmt.Errorf("got offset %d of queue %d of %q in place of offset %d", m.Offset, m.Queue, m.Topic, next)
		case !intact || b.queueOf(sequence/uint64(b.options.PerSend())) != id:
			return fmt.Errorf("the body at offset %d is not one that was sent there", next)
		case r.delays != nil:
			r.delays.Add(now - sentAt)
		}
		r.read.Add(sequence)
	}
	fields := reply.Read()
	if told := fields.Int64("nextBeginOffset"); fields.Err() == nil && told != next {
		return fmt.Errorf("the broker says to go on from %d, not %d", told, next)
	}
	r.offsets[id] = next
	b.progress.Add(next - first)
	return fields.Err()
}
