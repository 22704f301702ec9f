// Package bench is a load generator for any broker that speaks RocketMQ's
// protocol. It sends the frames that the stock Java client sends, at a small part
// of that client's cost, and checks every message that it reads back.
package bench

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/message"
	"github.com/tidemarkmq/tidemark/internal/pause"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

// stallTimeout is how long a broker may stay silent, or lag, before a run fails.
const stallTimeout = 30 * time.Second

// Options describe the work.
type Options struct {
	Queues      int
	Size        int // of each body, in bytes
	Connections int
	InFlight    int // unanswered sends per connection
	Batch       int // messages in one send; 0 sends each on its own
	Groups      int // that read at once; 1 if 0
	Access      client.Access

	// CPU, if set, returns the processor time that the broker has used so far.
	CPU func() time.Duration
}

func (o Options) check() error {
	return cmp.Or(
		within("the number of queues", o.Queues, 1, 65536),
		within("the size of a body", o.Size, stampSize, 4<<20),
		within("the number of connections", o.Connections, 1, 10_000),
		within("the number of sends in flight", o.InFlight, 1, 4096),
		within("the number of messages in a batch", o.Batch, 0, (4<<20)/max(o.Size, 1)),
		within("the number of groups", o.Groups, 0, 1000))
}

// PerSend is the number of messages in one send.
func (o Options) PerSend() int { return max(o.Batch, 1) }

// Readers is the number of groups that read at once.
func (o Options) Readers() int { return max(o.Groups, 1) }

func within(what string, n, low, high int) error {
	if n < low || n > high {
		return fmt.Errorf("%s is %d, and must be from %d to %d", what, n, low, high)
	}
	return nil
}

// Result is what one run measured.
type Result struct {
	Messages int64 // a message counts once for each group that reads it
	Refused  int64 // sends that a busy broker, or a quota, turned away; not in Messages
	Unsafe   int64 // of Messages, those that the broker said were not yet on its disk, or on its slave
	Elapsed  time.Duration
	CPU      time.Duration // the broker's, if Options.CPU is set

	// From a send to its answer; for Deliver, to its arrival at the reader.
	P50, P99 time.Duration
}

// PerSecond is the rate of messages.
func (r Result) PerSecond() float64 { return float64(r.Messages) / r.Elapsed.Seconds() }

// Bench works on a topic of its own, on one broker. Make one run at a time.
type Bench struct {
	options    Options
	nameServer string
	client     *client.Client // nil if the broker is only a sink
	address    string
	broker     string
	topic      string
	groups     []string
	bodies     Bodies

	sequence atomic.Uint64 // numbers the sends
	stored   Tally         // every message that the broker has acknowledged
	progress atomic.Int64
}

// New creates a topic on the first broker that the name server knows. The caller must Close.
func New(ctx context.Context, nameServer string, options Options) (*Bench, error) {
	b, err := NewSink("", options)
	if err != nil {
		return nil, err
	}
	b.nameServer = nameServer
	if b.client, err = client.Connect(ctx, nameServer, client.Options{Access: options.Access}); err != nil {
		return nil, err
	}
	if err := b.createTopic(ctx); err != nil {
		b.Close()
		return nil, fmt.Errorf("creating topic %s: %w", b.topic, err)
	}
	return b, nil
}

// NewSink is for a server that does nothing but acknowledge sends. Only Send works.
func NewSink(address string, options Options) (*Bench, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	return &Bench{options: options, address: address, broker: "broker-a", topic: "bench-" + rand.Text()[:8], bodies: NewBodies(options.Size)}, nil
}

func (b *Bench) createTopic(ctx context.Context) error {
	if err := b.client.CreateTopic(ctx, b.topic, b.options.Queues); err != nil {
		return err
	}
	return poll(ctx, func() (bool, error) {
		route, err := b.client.Route(ctx, b.topic)
		queues := client.Queues(b.topic, route, remoting.PermWrite)
		if len(queues) > 0 {
			b.address, b.broker = queues[0].Address, queues[0].BrokerName
		}
		if remoting.HasCode(err, remoting.TopicNotExist) {
			err = nil // Apache's name server hears of it a little later
		}
		return len(queues) > 0, err
	})
}

// poll polls until done says so, or fails.
func poll(ctx context.Context, done func() (bool, error)) error {
	for deadline := time.Now().Add(stallTimeout); time.Now().Before(deadline); {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if !pause.For(ctx, 10*time.Millisecond) {
			return ctx.Err()
		}
	}
	return fmt.Errorf("still waiting after %s", stallTimeout)
}

// Topic returns the name of the topic.
func (b *Bench) Topic() string { return b.topic }

// Progress counts the messages of the current run. Any goroutine may call it.
func (b *Bench) Progress() int64 { return b.progress.Load() }

// Close closes the connections, and leaves the topic and groups on the broker.
func (b *Bench) Close() {
	if b.client != nil {
		b.client.Close()
	}
}

// Remove deletes the topic and the groups that the runs have made.
func (b *Bench) Remove(ctx context.Context) error {
	masters, err := b.client.Masters(ctx)
	if err != nil {
		return err
	}
	nameServer, err := b.client.Conn(ctx, b.nameServer)
	if err != nil {
		return err
	}
	do := func(conns []*client.Conn, code remoting.Code, fields ...remoting.Field) {
		for _, conn := range conns {
			if err == nil {
				_, err = conn.Do(ctx, code, nil, fields...)
			}
		}
	}
	topics := []string{b.topic}
	for _, group := range b.groups {
		do(masters, remoting.DeleteGroup, remoting.String("groupName", group), remoting.Bool("cleanOffset", true))
		topics = append(topics, message.RetryPrefix+group)
	}
	for _, topic := range slices.Backward(topics) {
		do(masters, remoting.DeleteTopic, remoting.String("topic", topic))
		do([]*client.Conn{nameServer}, remoting.DeleteRoute, remoting.String("topic", topic))
	}
	return err
}

// queueOf returns the queue that a send goes to.
func (b *Bench) queueOf(send uint64) int { return int(send % uint64(b.options.Queues)) }

func (b *Bench) queue(id int) remoting.MessageQueue {
	return remoting.MessageQueue{BrokerName: b.broker, QueueID: id, Topic: b.topic}
}

// ends returns where each queue ends, once the broker shows all that it has
// acknowledged: Apache indexes messages a little later.
func (b *Bench) ends(ctx context.Context) ([]int64, error) {
	conn, err := b.client.Conn(ctx, b.address)
	if err != nil {
		return nil, err
	}
	ends := make([]int64, b.options.Queues)
	var total int64
	err = poll(ctx, func() (bool, error) {
		total = 0
		for id := range ends {
			if ends[id], err = conn.Offset(ctx, remoting.GetMaxOffset, b.topic, id); err != nil {
				return false, err
			}
			total += ends[id]
		}
		return total >= b.stored.count, nil
	})
	if err == nil && total != b.stored.count {
		err = fmt.Errorf("it holds %d", total)
	}
	if err != nil {
		return nil, fmt.Errorf("checking that the broker holds the %d messages that it acknowledged: %w", b.stored.count, err)
	}
	return ends, nil
}

// Measure adds the time that work takes, by the clock and of the broker's processors, to r.
func (o Options) Measure(r *Result, work func() error) error {
	if cpu := o.CPU; cpu != nil {
		before := cpu()
		defer func() { r.CPU += cpu() - before }()
	}
	start := time.Now()
	err := work()
	r.Elapsed += time.Since(start)
	return err
}
