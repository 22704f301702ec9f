package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/decision"
	"github.com/tidemarkmq/tidemark/internal/message"
	"github.com/tidemarkmq/tidemark/internal/pause"
	"github.com/tidemarkmq/tidemark/internal/remoting"
	"github.com/tidemarkmq/tidemark/test/harness"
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

// work runs workers until the function that it returns is called. One that meets an error rests until then,
// unless the broker is replicated: there each begins again, on any node, after an error or a few seconds.
func (r *rig) work(workers ...worker) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	single := r.nodes == nil
	for _, w := range workers {
		random := rand.New(rand.NewPCG(r.random.Uint64(), 0))
		turn := func(ctx context.Context) {
			if err := w(ctx, random); err != nil && ctx.Err() == nil {
				r.note(func() { r.lastError = err })
			}
		}
		running.Go(func() {
			if single {
				turn(ctx)
				return
			}
			for ; ctx.Err() == nil; pause.For(ctx, 40*time.Millisecond) {
				brief, end := context.WithTimeout(ctx, time.Duration(300+random.IntN(3000))*time.Millisecond)
				turn(brief)
				end()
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
	return r.work(r.produce, r.produce, r.answerChecks, r.consumeSteadily, r.consumeAfresh, r.operate, r.churn)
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

// anyNode is where a worker goes, whether that node can serve or not.
func (r *rig) anyNode() *harness.Broker {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.nodes == nil {
		return r.broker
	}
	return r.nodes[rand.IntN(len(r.nodes))].Broker
}

// dial gives a connection that ends with ctx.
func dial(ctx context.Context, b *harness.Broker, onRequest func(*client.Conn, *remoting.Command)) (*client.Conn, error) {
	conn, err := client.Dial(ctx, b.Address, client.Options{OnRequest: onRequest})
	if err == nil {
		context.AfterFunc(ctx, conn.Close)
	}
	return conn, err
}

func (r *rig) produce(ctx context.Context, random *rand.Rand) error {
	conn, err := dial(ctx, r.anyNode(), nil)
	for err == nil {
		err = r.send(ctx, conn, id(r.lastID.Add(1)))
		pause.For(ctx, time.Duration(random.Int64N(int64(r.pace))))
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
	r.note(func() {
		s.acked, s.offset, s.offsetID = new(r.now()), answer.Int64("queueOffset"), answer.String("msgId")
	})
	r.acks.Add(1)
	if !half || n/10%2 == 0 { // every other is left for the broker to ask about
		return answer.Err()
	}
	_, handle, err := message.ParseOffsetID(s.offsetID)
	if err != nil {
		return err
	}
	return endTransaction(conn, n, handle)
}

func endTransaction(conn *client.Conn, n id, handle int64) error {
	verdict := message.SysRollback
	if n.kind() == committed {
		verdict = message.SysCommit
	}
	return conn.Oneway(remoting.EndTransaction, nil,
		remoting.String("producerGroup", producerGroup), remoting.Int("commitLogOffset", handle), remoting.Int("commitOrRollback", verdict))
}

func (r *rig) answerChecks(ctx context.Context, _ *rand.Rand) error {
	conn, err := dial(ctx, r.anyNode(), func(conn *client.Conn, request *remoting.Command) {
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
	if err := conn.DoJSON(ctx, remoting.Heartbeat, beat, nil); err != nil {
		return err
	}
	<-conn.Done()
	return nil
}

func join(ctx context.Context, conn *client.Conn, group string, kind remoting.ConsumeType) error {
	return subscribe(ctx, conn, group, group, kind, "*")
}

func subscribe(ctx context.Context, conn *client.Conn, clientID, group string, kind remoting.ConsumeType, tags string) error {
	return conn.DoJSON(ctx, remoting.Heartbeat, remoting.HeartbeatData{ClientID: clientID, Consumers: []remoting.ConsumerData{{
		Group: group, Type: kind, Model: remoting.Clustering, From: remoting.FromLast,
		Subscriptions: []remoting.Subscription{{Topic: topic, Expression: tags}},
	}}}, nil)
}

func (r *rig) saw(reader string, m *message.Stored) {
	n, intact := identify(m.Body)
	r.note(func() { r.sights = append(r.sights, sight{r.now(), place{int(m.Queue), m.Offset}, reader, n, intact}) })
}

func (r *rig) consumeSteadily(ctx context.Context, _ *rand.Rand) error {
	conn, err := dial(ctx, r.anyNode(), nil)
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
				*offset, _ = query(ctx, conn, steady, queue)
			}
			for ctx.Err() == nil {
				pull := client.Pull{Group: steady, Queue: queueOf(queue), Offset: *offset, Commit: *offset, Max: 32, Hold: time.Second, Filter: "*"}
				pulled, err := conn.Pull(ctx, pull)
				if errors.Is(err, client.ErrClosed) {
					return
				} else if err != nil {
					pause.For(ctx, 20*time.Millisecond)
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
		NameServer: r.anyNode().NameServer, Group: fresh, Topic: topic, From: remoting.FromFirst, ClientID: fresh,
		Handle: func(m *message.Stored) error { r.saw(fresh, m); return nil },
	}.Run(ctx)
}

// operate starts groups that never consume, and resets them, and now and then the steady one.
func (r *rig) operate(ctx context.Context, random *rand.Rand) error {
	conn, err := dial(ctx, r.anyNode(), nil)
	for err == nil {
		pause.For(ctx, time.Duration(random.IntN(60))*time.Millisecond)
		err = r.decide(ctx, conn, random)
		pause.For(ctx, time.Duration(random.IntN(400))*time.Millisecond)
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
	start, err := query(ctx, conn, group, queue)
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
	if err = reset(ctx, conn, group, queue, to); err == nil {
		promised(decision.Reset, group, to, asked)
	}
	return err
}

func reset(ctx context.Context, conn *client.Conn, group string, queue int, to int64) error {
	_, err := conn.Do(ctx, remoting.ResetOffset, nil, remoting.String("group", group), remoting.String("topic", topic),
		remoting.Int("timestamp", -1), remoting.Int("queueId", queue), remoting.Int("offset", to))
	return err
}

// query asks as a consumer does, which decides a first start.
func query(ctx context.Context, conn *client.Conn, group string, queue int) (int64, error) {
	return conn.Offset(ctx, remoting.QueryConsumerOffset, topic, queue, remoting.String("consumerGroup", group))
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
