package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemarkmq/tidemark/internal/cli/bench"
	"github.com/tidemarkmq/tidemark/internal/pause"
	"github.com/tidemarkmq/tidemark/test/harness"
)

func startKafka(mode, dir, heap string) (*server, error) {
	conf := []string{"socket.send.buffer.bytes=-1", "socket.receive.buffer.bytes=-1"} // the kernel sizes them, as for the others
	if mode == always {
		conf = append(conf, "log.flush.interval.messages=1")
	} else {
		// Each time the scheduler looks, it syncs what has not been synced for that long. It would first look after 30 s.
		ms := syncInterval.Milliseconds()
		conf = append(conf, fmt.Sprint("log.flush.scheduler.interval.ms=", ms), fmt.Sprint("log.flush.interval.ms=", ms/2), "log.initial.task.delay.ms=0")
	}
	k, err := harness.StartKafka(dir, heap, conf...)
	if err != nil {
		return nil, err
	}
	return foreignServer(k, func(ctx context.Context, name string, w work) (foreignTopic, error) {
		return newKafkaTopic(ctx, k.Address, name, w.options)
	}), nil
}

// kafkaTopic has a partition for each queue.
type kafkaTopic struct {
	address, name string
	options       bench.Options
	admin         *kgo.Client
}

func connectKafka(address string, options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(options, kgo.SeedBrokers(address), kgo.DisableClientMetrics())...)
}

func newKafkaTopic(ctx context.Context, address, name string, options bench.Options) (*kafkaTopic, error) {
	admin, err := connectKafka(address)
	if err != nil {
		return nil, err
	}
	t := &kafkaTopic{address, name, options, admin}
	if err := t.create(ctx); err != nil {
		t.close()
		return nil, fmt.Errorf("creating topic %s: %w", name, err)
	}
	return t, nil
}

func (t *kafkaTopic) close() { t.admin.Close() }

// create returns once every partition answers.
func (t *kafkaTopic) create(ctx context.Context) error {
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: t.name, NumPartitions: int32(t.options.Queues), ReplicationFactor: 1}}
	response, err := request.RequestWith(ctx, t.admin)
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(response.Topics[0].ErrorCode); err != nil {
		return err
	}
	for {
		if _, err := t.ends(ctx); !kerr.IsRetriable(err) || !pause.For(ctx, 100*time.Millisecond) {
			return err
		}
	}
}

// ends returns where each partition ends.
func (t *kafkaTopic) ends(ctx context.Context) ([]int64, error) {
	const latest = -1
	ends, topic := make([]int64, t.options.Queues), kmsg.ListOffsetsRequestTopic{Topic: t.name}
	for id := range ends {
		partition := kmsg.NewListOffsetsRequestTopicPartition()
		partition.Partition, partition.Timestamp = int32(id), latest
		topic.Partitions = append(topic.Partitions, partition)
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = append(request.Topics, topic)
	response, err := request.RequestWith(ctx, t.admin.SeedBrokers()[0])
	if err != nil {
		return nil, err
	}
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			if err := kerr.ErrorForCode(partition.ErrorCode); err != nil {
				return nil, err
			}
			ends[partition.Partition] = partition.Offset
		}
	}
	return ends, nil
}

func (t *kafkaTopic) count(ctx context.Context) (total int64, err error) {
	ends, err := t.ends(ctx)
	for _, end := range ends {
		total += end
	}
	return total, err
}

// kafkaProducer leaves batching and the choice of partition to the client, as Kafka's users do.
type kafkaProducer struct {
	client  *kgo.Client
	slots   []kafkaSlot
	answers chan int
	failed  chan error
}

type kafkaSlot struct {
	waiting atomic.Int32 // records
	promise func(*kgo.Record, error)
}

func (t *kafkaTopic) producer(ctx context.Context, slots int) (producer, error) {
	// No other server here drops repeats, or is sent compressed bodies. With a fixed number in flight, to linger is only to wait.
	// The partitioner is Java's, with the larger batch.size that Kafka advises for throughput.
	client, err := connectKafka(t.address, kgo.DefaultProduceTopic(t.name), kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.DisableIdempotentWrite(), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(0),
		kgo.RecordPartitioner(kgo.UniformBytesPartitioner(1<<20, false, false, nil)))
	if err != nil {
		return nil, err
	}
	p := &kafkaProducer{client, make([]kafkaSlot, slots), make(chan int, slots), make(chan error, 1)}
	for i := range p.slots {
		p.slots[i].promise = func(_ *kgo.Record, err error) {
			if err != nil {
				select {
				case p.failed <- err:
				default: // the first is enough
				}
			} else if p.slots[i].waiting.Add(-1) == 0 {
				p.answers <- i
			}
		}
	}
	if err = client.EnsureProduceConnectionIsOpen(ctx); err != nil {
		client.Close()
	}
	return p, err
}

func (p *kafkaProducer) close() { p.client.Close() }

func (p *kafkaProducer) send(slot int, _ uint64, bodies [][]byte) error {
	p.slots[slot].waiting.Store(int32(len(bodies)))
	for _, body := range bodies {
		p.client.Produce(context.Background(), kgo.SliceRecord(body), p.slots[slot].promise)
	}
	return nil
}

func (p *kafkaProducer) acknowledged(ctx context.Context) (int, error) {
	select {
	case slot := <-p.answers:
		return slot, nil
	case err := <-p.failed:
		return 0, err
	case <-ctx.Done():
		return 0, context.Cause(ctx)
	}
}

// kafkaReader is given its partitions. A group's member would fetch in the same way, and commit only every 5 s.
type kafkaReader struct {
	client *kgo.Client
	topic  string
}

func (t *kafkaTopic) group(ctx context.Context, fromFirst bool) (readers []reader, err error) {
	starts := make([]int64, t.options.Queues)
	each := max(t.options.Connections/t.options.Readers(), 1)
	if !fromFirst {
		if starts, err = t.ends(ctx); err != nil {
			return nil, err
		}
		each = 1
	}
	for i := range each {
		offsets := map[int32]kgo.Offset{}
		for id := i; id < len(starts); id += each {
			offsets[int32(id)] = kgo.NewOffset().At(starts[id])
		}
		client, err := connectKafka(t.address, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{t.name: offsets}))
		if err != nil {
			return readers, err
		}
		client.PauseFetchTopics(t.name) // until the clock runs
		readers = append(readers, kafkaReader{client, t.name})
		if err := client.Ping(ctx); err != nil {
			return readers, err
		}
	}
	return readers, nil
}

func (r kafkaReader) close() { r.client.Close() }

func (r kafkaReader) read(ctx context.Context, got func([]byte)) (err error) {
	r.client.ResumeFetchTopics(r.topic)
	for err == nil {
		fetches := r.client.PollFetches(ctx)
		fetches.EachRecord(func(record *kgo.Record) { got(record.Value) })
		err = fetches.Err()
	}
	return err
}
