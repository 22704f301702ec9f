package main

import (
	"bytes"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidemarkmq/tidemark/test/harness"
)

func startNATS(mode, dir string) (*server, error) {
	n, err := harness.StartNATS(dir, map[string]string{interval: syncInterval.String(), always: "always"}[mode])
	if err != nil {
		return nil, err
	}
	return foreignServer(n, func(ctx context.Context, name string, w work) (foreignTopic, error) {
		return newNATSStream(ctx, "nats://"+n.Address, mode, name, w)
	}), nil
}

// natsStream is one stream, with a subject for each queue.
type natsStream struct {
	url, name string
	subjects  []string
	atomic    bool // which of the two kinds of batch it takes
	conn      *nats.Conn
	stream    jetstream.Stream
}

func connectNATS(url string) (*nats.Conn, jetstream.JetStream, error) {
	conn, err := nats.Connect(url, nats.NoReconnect(), nats.IgnoreDiscoveredServers())
	if err != nil {
		return nil, nil, err
	}
	js, err := jetstream.New(conn)
	if err != nil {
		conn.Close()
	}
	return conn, js, err
}

func newNATSStream(ctx context.Context, url, mode, name string, w work) (*natsStream, error) {
	conn, js, err := connectNATS(url)
	if err != nil {
		return nil, err
	}
	// An atomic batch is synced once, and a fast one for each message. Without syncs, a fast one is faster.
	s := &natsStream{url: url, name: name, conn: conn, atomic: mode == always}
	for id := range w.options.Queues {
		s.subjects = append(s.subjects, fmt.Sprint(name, ".", id))
	}
	config := jetstream.StreamConfig{Name: name, Subjects: []string{name + ".*"}, Storage: jetstream.FileStorage}
	if w.options.Batch > 0 {
		config.AllowAtomicPublish, config.AllowBatchPublish = s.atomic, !s.atomic
	}
	if w.kind == drain && mode == always { // filling is not timed, and would take long with a sync for each message
		config.PersistMode = jetstream.AsyncPersistMode
	}
	if s.stream, err = js.CreateStream(ctx, config); err != nil {
		conn.Close()
		return nil, err
	}
	return s, nil
}

func (s *natsStream) close() { s.conn.Close() }

func (s *natsStream) count(ctx context.Context) (int64, error) {
	info, err := s.stream.Info(ctx)
	if err != nil {
		return 0, err
	}
	return int64(info.State.Msgs), nil
}

// natsProducer sends what jetstream's PublishAsync sends, without the cost of its futures.
// The subject of an answer is the inbox, the slot, and for a fast batch some more.
type natsProducer struct {
	*natsStream
	conn    *nats.Conn
	inbox   string
	replies []string // for each slot
	answers chan *nats.Msg
}

func (s *natsStream) producer(_ context.Context, slots int) (producer, error) {
	conn, _, err := connectNATS(s.url)
	if err != nil {
		return nil, err
	}
	// The client drops answers that the channel has no room for, and a batch gets several.
	p := &natsProducer{natsStream: s, conn: conn, inbox: nats.NewInbox() + ".", answers: make(chan *nats.Msg, slots+4096)}
	for slot := range slots {
		p.replies = append(p.replies, p.inbox+strconv.Itoa(slot))
	}
	if _, err = conn.ChanSubscribe(p.inbox+">", p.answers); err == nil {
		err = conn.Flush()
	}
	if err != nil {
		conn.Close()
	}
	return p, err
}

func (p *natsProducer) close() { p.conn.Close() }

func (p *natsProducer) send(slot int, n uint64, bodies [][]byte) error {
	subject := p.subjects[n%uint64(len(p.subjects))]
	if len(bodies) == 1 {
		return p.conn.PublishRequest(subject, p.replies[slot], bodies[0])
	}
	id := strconv.FormatUint(n, 10)
	for i, body := range bodies {
		m, place, last := nats.Msg{Subject: subject, Data: body}, strconv.Itoa(i+1), i == len(bodies)-1
		if p.atomic {
			if m.Header = (nats.Header{"Nats-Batch-Id": {id}, "Nats-Batch-Sequence": {place}}); last {
				m.Header["Nats-Batch-Commit"], m.Reply = []string{"1"}, p.replies[slot]
			}
		} else {
			step := "1" // append
			if i == 0 {
				step = "0" // start
			} else if last {
				step = "2" // commit
			}
			// At most 500 messages go unacknowledged, and a gap fails the batch.
			m.Reply = p.replies[slot] + "." + id + ".500.fail." + place + "." + step + ".$FI"
		}
		if err := p.conn.PublishMsg(&m); err != nil {
			return err
		}
	}
	return nil
}

func (p *natsProducer) acknowledged(ctx context.Context) (int, error) {
	for {
		select {
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		case m := <-p.answers:
			switch {
			case bytes.HasPrefix(m.Data, []byte(`{"stream":`)) && !bytes.Contains(m.Data, []byte(`"error"`)):
				slot, _, _ := strings.Cut(m.Subject[len(p.inbox):], ".")
				return strconv.Atoi(slot)
			case !bytes.Contains(m.Data, []byte(`"type":"ack"`)): // which only says how far a fast batch has got
				return 0, fmt.Errorf("NATS answers %q %v", m.Data, m.Header)
			}
		}
	}
}

// natsReader is a durable pull consumer. It asks for as many messages at a time as 16
// pulls of 32 do, and acknowledges all so far with every 32nd, as those pulls commit.
type natsReader struct {
	stream   jetstream.Stream
	conn     *nats.Conn
	consumer jetstream.Consumer
}

func (s *natsStream) group(ctx context.Context, fromFirst bool) ([]reader, error) {
	conn, js, err := connectNATS(s.url)
	if err != nil {
		return nil, err
	}
	config := jetstream.ConsumerConfig{Durable: newName(), DeliverPolicy: jetstream.DeliverNewPolicy, AckPolicy: jetstream.AckAllPolicy, MaxAckPending: -1}
	if fromFirst {
		config.DeliverPolicy = jetstream.DeliverAllPolicy
	}
	consumer, err := js.CreateConsumer(ctx, s.name, config)
	if err != nil {
		conn.Close()
		return nil, err
	}
	return []reader{&natsReader{s.stream, conn, consumer}}, nil
}

func (r *natsReader) read(ctx context.Context, got func([]byte)) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	n := 0
	consuming, err := r.consumer.Consume(func(m jetstream.Msg) {
		got(m.Data())
		if n++; n%32 == 0 {
			if err := m.Ack(); err != nil {
				fail(err)
			}
		}
	}, jetstream.PullMaxMessages(16*32), jetstream.ConsumeErrHandler(func(_ jetstream.ConsumeContext, err error) { fail(err) }))
	if err != nil {
		return err
	}
	closed := consuming.Closed()
	<-ctx.Done()
	consuming.Stop()
	<-closed
	return context.Cause(ctx)
}

func (r *natsReader) close() {
	// A consumer that stays costs the server a little with each send. If it has gone, the next request says so.
	_ = r.stream.DeleteConsumer(context.Background(), r.consumer.CachedInfo().Name)
	r.conn.Close()
}
