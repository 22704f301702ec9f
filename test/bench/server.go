package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/tidemarkmq/tidemark/internal/cli/bench"
	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/test/harness"
)

const (
	tidemark = "tidemark"
	apache   = "apache"
	natsPeer = "nats"
	kafka    = "kafka"
	limit    = "limit"
)

var (
	allPeers  = []string{tidemark, apache, natsPeer, kafka, limit}
	rivals    = allPeers[1:]
	fullNames = map[string]string{
		tidemark: "Tidemark", apache: "RocketMQ " + harness.ApacheVersion, natsPeer: "NATS " + harness.NATSVersion, kafka: "Kafka " + harness.KafkaVersion, limit: "Limit",
	}
)

// syncInterval is Tidemark's default, which NATS and Kafka are set to.
const syncInterval = 100 * time.Millisecond

func servesStockClients(peer string) bool { return peer == tidemark || peer == apache }

// server is a running peer.
type server struct {
	nameServer string // empty for the limit, which has none
	address    string
	grpc       string
	pids       func() ([]int, error) // every process: name server and plugins too
	kill       func()

	// create is set if the server has a protocol of its own.
	create func(ctx context.Context, name string, w work) (foreignTopic, error)

	err error // the first failure to measure it
}

func (r *runner) start(ctx context.Context, peer, mode, dir string) (*server, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	switch peer {
	case apache:
		flush := map[string]string{interval: "ASYNC_FLUSH", always: "SYNC_FLUSH"}[mode]
		a, err := harness.StartApache(harness.ApacheOptions{Dir: dir, Heap: r.heap, Conf: []string{"flushDiskType=" + flush}})
		if err != nil {
			return nil, err
		}
		if err := awaitRegistration(ctx, a.NameServer); err != nil {
			a.Kill()
			return nil, err
		}
		if r.grpc {
			return r.addProxy(a, filepath.Join(dir, "proxy"))
		}
		return &server{nameServer: a.NameServer, address: a.Address, pids: func() ([]int, error) { return a.Pids(), nil }, kill: a.Kill}, nil
	case tidemark:
		b, err := harness.Start(harness.Options{Binary: r.binary, Dir: dir, TOML: fmt.Sprintf("[storage]\nfsync = %q\n[tracing]\nfile = \"spans.jsonl\"\n", mode)})
		if err != nil {
			return nil, err
		}
		return &server{nameServer: b.NameServer, address: b.Address, grpc: b.GRPC, pids: b.Pids, kill: b.Kill}, nil
	case natsPeer:
		return startNATS(mode, dir)
	case kafka:
		return startKafka(mode, dir, r.heap)
	default:
		return startLimit(mode, dir)
	}
}

func foreignServer(s *harness.Server, create func(context.Context, string, work) (foreignTopic, error)) *server {
	return &server{address: s.Address, pids: func() ([]int, error) { return []int{s.Pid()}, nil }, kill: s.Kill, create: create}
}

// addProxy makes one server of Apache and its proxy. If it fails, it ends Apache.
func (r *runner) addProxy(a *harness.Apache, dir string) (*server, error) {
	p, err := harness.StartProxy(harness.ProxyOptions{Dir: dir, NameServer: a.NameServer, Heap: r.heap, JVM: []string{"-Xms" + r.heap}})
	if err != nil {
		a.Kill()
		return nil, err
	}
	return &server{
		nameServer: a.NameServer, address: a.Address, grpc: p.GRPC,
		pids: func() ([]int, error) { return append(a.Pids(), p.Pid()), nil },
		kill: func() { p.Kill(); a.Kill() },
	}, nil
}

// awaitRegistration waits until clients can find the broker. On a busy machine
// Apache's first registration can time out, and the next comes much later.
func awaitRegistration(ctx context.Context, nameServer string) error {
	c, err := client.Connect(ctx, nameServer, client.Options{})
	if err != nil {
		return err
	}
	defer c.Close()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if _, err := c.Masters(ctx); err == nil || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
}

func fetchApache() error {
	_, err := harness.ClassPath("org.apache.rocketmq:rocketmq-broker:"+harness.ApacheVersion, "org.apache.rocketmq:rocketmq-namesrv:"+harness.ApacheVersion)
	return err
}

func (s *server) bench(ctx context.Context, options bench.Options) (*bench.Bench, error) {
	options.CPU = s.cpu
	if s.nameServer == "" {
		return bench.NewSink(s.address, options)
	}
	return bench.New(ctx, s.nameServer, options)
}

// topic is where a work is done, in any protocol. The methods are bench.Bench's.
type topic interface {
	Topic() string
	Fill(ctx context.Context, messages int64) (bench.Result, error)
	SendUpTo(ctx context.Context, duration time.Duration, messages int64) (bench.Result, error)
	Drain(ctx context.Context, duration time.Duration) (bench.Result, error)
	Deliver(ctx context.Context, perSecond int, duration time.Duration) (bench.Result, error)
	Close()
}

func (s *server) topic(ctx context.Context, w work) (topic, error) {
	if s.create == nil {
		return s.bench(ctx, w.options)
	}
	name := newName()
	t, err := s.create(ctx, name, w)
	w.options.CPU = s.cpu
	return &foreignLoad{topic: t, name: name, options: w.options, bodies: bench.NewBodies(w.options.Size)}, err
}

func newName() string { return "bench-" + rand.Text()[:8] }

func (s *server) cpu() time.Duration { return time.Duration(s.total(processorNanos)) }

func (s *server) memory() int64 { return s.total(harness.AnonymousBytes) }

func (s *server) total(of func(pid int) (int64, error)) (sum int64) {
	pids, err := s.pids()
	s.err = cmp.Or(s.err, err)
	for _, pid := range pids {
		n, err := of(pid)
		if sum += n; err != nil {
			s.err = cmp.Or(s.err, fmt.Errorf("measuring process %d: %w", pid, err))
		}
	}
	return sum
}
