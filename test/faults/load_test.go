package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/decision"
	"github.com/tidemarkmq/tidemark/internal/message"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

const (
	producerGroup = "tidemark-producer"
	steady        = "steady" // a pull consumer that keeps its offsets in mind while the broker is away
	fresh         = "fresh"  // a push consumer that asks anew in each run
)

func queueOf(n int) remoting.MessageQueue {
	return remoting.MessageQueue{BrokerName: "broker-a", Topic: topic, QueueID: n}
}

type worker func(ctx context.Context, random *rand.Rand) error

// work runs workers until the function that it returns is called. One that meets an error rests until then.
func (r *rig) work(workers ...worker) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, w := range workers {
		random := rand.New(rand.NewPCG(r.random.Uint64(), 0))
		running.Go(func() {
			if err := w(ctx, random); err != nil && ctx.Err() == nil {
				r.note(func() { r.lastError = err })
			}
		})
	}
	stop = func() {
		cancel()
		running.Wait()
	}
	r.t.Cleanup(stop)
	return stop
}

func (r *rig) load() (stop func()) {
	return r.work(r.produce, r.produce, r.answerChecks, r.consumeSteadily, r.consumeAfresh, r.operate)
}

// loadUntil does the harm once that many more sends have been acknowledged.
func (r *rig) loadUntil(acks int64, harm func()) {
	defer r.load()()
	r.awaitAcks(acks)
	harm()
}

func (r *rig) awaitAcks(n int64) {
	r.t.Helper()
	n += r.acks.Load()
	r.await("sends are acknowledged", func() bool { return r.acks.Load() >= n })
}

// dial gives a connection that ends with ctx.
func (r *rig) dial(ctx context.Context, onRequest func(*client.Conn, *remoting.Command)) (*client.Conn, error) {
	conn, err := client.Dial(ctx, r.broker.Address, client.Options{OnRequest: onRequest})
	if err == nil {
		context.AfterFunc(ctx, conn.Close)
	}
	return conn, err
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

func (r *rig) produce(ctx context.Context, random *rand.Rand) error {
	conn, err := r.dial(ctx, nil)
	for err == nil {
		err = r.send(ctx, conn, id(r.lastID.Add(1)))
		pause(ctx, time.Duration(random.IntN(1000))*time.Microsecond)
	}
	return err
}

func (r *rig) send(ctx context.Context, conn *client.Conn, n id) error {
	properties := message.Properties(nil).Append(message.UniqueKey, fmt.Sprintf("%032X", uint64(n)))
	half := n.kind() == committed || n.kind() == rolledBack
	if half {
		properties = properties.Append("TRAN_MSG", "true").Append("PGROUP", producerGroup)
	} else if n.kind() == delayed {
		properties = properties.Append("TIMER_DELAY_MS", strconv.Itoa(1+n.random().IntN(300)))
	}
	fields := client.SendFields(queueOf(n.queue()), time.Now(), properties)
	s := &send{began: time.Now()}
	r.note(func() { r.sends[n] = s })
	response, err := conn.Do(ctx, remoting.SendMessageV2, n.body(), fields[:]...)
	if err != nil {
		return err
	}
	answer := response.Read()
	r.note(func() { s.acked, s.offset = new(r.now()), answer.Int64("queueOffset") })
	r.acks.Add(1)
	if !half || n/10%2 == 0 { // every other is left for the broker to ask about
		return answer.Err()
	}
	offsetID := answer.String("msgId")
	handle, err := strconv.ParseInt(offsetID[len(offsetID)-16:], 16, 64)
	if err != nil {
		return err
	}
	return endTransaction(conn, n, handle)
}

func endTransaction(conn *client.Conn, n id, handle int64) error {
	verdict := remoting.SysRollback
	if n.kind() == committed {
		verdict = remoting.SysCommit
	}
	return conn.Oneway(remoting.EndTransaction, nil,
		remoting.String("producerGroup", producerGroup), remoting.Int("commitLogOffset", handle), remoting.Int("commitOrRollback", verdict))
}

func (r *rig) answerChecks(ctx context.Context, _ *rand.Rand) error {
	conn, err := r.dial(ctx, func(conn *client.Conn, request *remoting.Command) {
		var m message.Stored
		if _, _, err := remoting.ReadRecord(request.Body, &m); err == nil && request.Code == remoting.CheckTransaction {
			n, _ := identify(m.Body)
			_ = endTransaction(conn, n, m.Handle) // if it fails, the broker asks again
		}
	})
	if err != nil {
		return err
	}
	beat := remoting.HeartbeatData{ClientID: "checker", Producers: []remoting.ProducerData{{Group: producerGroup}}}
	return conn.DoJSON(ctx, remoting.Heartbeat, beat, nil)
}

func join(ctx context.Context, conn *client.Conn, group string, kind remoting.ConsumeType) error {
	return conn.DoJSON(ctx, remoting.Heartbeat, remoting.HeartbeatData{ClientID: group, Consumers: []remoting.ConsumerData{{
		Group: group, Type: kind, Model: remoting.Clustering, From: remoting.FromLast,
		Subscriptions: []remoting.Subscription{{Topic: topic, Expression: "*"}},
	}}}, nil)
}

func (r *rig) saw(reader string, m *message.Stored) {
	n, intact := identify(m.Body)
	r.note(func() { r.sights = append(r.sights, sight{r.now(), place{int(m.Queue), m.Offset}, reader, n, intact}) })
}

func (r *rig) consumeSteadily(ctx context.Context, _ *rand.Rand) error {
	conn, err := r.dial(ctx, nil)
	if err == nil {
		err = join(ctx, conn, steady, remoting.PullConsumer)
	}
	if err != nil {
		return err
	}
	var readers sync.WaitGroup
	defer readers.Wait()
	for queue := range queues {
		readers.Go(func() {
			offset := &r.steadyAt[queue]
			if *offset == 0 { // if the broker has none, it chooses 0
				*offset, _ = conn.Offset(ctx, remoting.QueryConsumerOffset, topic, queue, remoting.String("consumerGroup", steady))
			}
			for ctx.Err() == nil {
				pull := client.Pull{Group: steady, Queue: queueOf(queue), Offset: *offset, Commit: *offset, Max: 32, Hold: time.Second, Filter: "*"}
				pulled, err := conn.Pull(ctx, pull)
				if err != nil {
					pause(ctx, 20*time.Millisecond)
					continue
				}
				for i := range pulled.Messages {
					r.saw(steady, &pulled.Messages[i])
				}
				*offset = pulled.Next
			}
		})
	}
	return nil
}

func (r *rig) consumeAfresh(ctx context.Context, _ *rand.Rand) error {
	return client.Consumer{
		NameServer: r.broker.NameServer, Group: fresh, Topic: topic, From: remoting.FromFirst, ClientID: fresh,
		Handle: func(m *message.Stored) error { r.saw(fresh, m); return nil },
	}.Run(ctx)
}

// operate starts groups that never consume, and resets them, and now and then the steady one.
func (r *rig) operate(ctx context.Context, random *rand.Rand) error {
	conn, err := r.dial(ctx, nil)
	for err == nil {
		pause(ctx, time.Duration(random.IntN(60))*time.Millisecond)
		err = r.decide(ctx, conn, random)
		pause(ctx, time.Duration(random.IntN(400))*time.Millisecond)
	}
	return err
}

func (r *rig) decide(ctx context.Context, conn *client.Conn, random *rand.Rand) error {
	group, queue := fmt.Sprint("idle-", r.lastGroup.Add(1)), random.IntN(queues)
	promised := func(kind decision.Kind, group string, offset int64, asked time.Time) (i int) {
		r.note(func() {
			i, r.syncedAt = len(r.promises), asked
			r.promises = append(r.promises, promise{kind: kind, group: group, place: place{queue, offset}})
		})
		return i
	}
	if err := join(ctx, conn, group, remoting.PushConsumer); err != nil {
		return err
	}
	asked := time.Now()
	start, err := conn.Offset(ctx, remoting.QueryConsumerOffset, topic, queue, remoting.String("consumerGroup", group))
	if err != nil || time.Since(asked) > time.Second { // a late answer may be a placeholder
		return err
	}
	first := promised(decision.Start, group, start, asked)
	to := max(0, start-int64(random.IntN(8)))
	switch random.IntN(4) {
	case 0:
		return nil
	case 1:
		if _, ok, err := position(ctx, conn, steady, queue); err != nil || !ok {
			return err
		}
		group = steady
	default:
		r.note(func() { r.promises[first].orAt = &to })
	}
	asked = time.Now()
	_, err = conn.Do(ctx, remoting.ResetOffset, nil, remoting.String("group", group), remoting.String("topic", topic),
		remoting.Int("timestamp", -1), remoting.Int("queueId", queue), remoting.Int("offset", to))
	if err == nil {
		promised(decision.Reset, group, to, asked)
	}
	return err
}

// position asks as a tool does, so that nothing is decided.
func position(ctx context.Context, conn *client.Conn, group string, queue int) (offset int64, ok bool, err error) {
	offset, err = conn.Offset(ctx, remoting.QueryConsumerOffset, topic, queue,
		remoting.String("consumerGroup", group), remoting.Bool("setZeroIfNotFound", false))
	if remoting.HasCode(err, remoting.QueryNotFound) {
		return -1, false, nil
	}
	return offset, err == nil, err
}
