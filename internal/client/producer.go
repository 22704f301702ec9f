package client

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidemarkmq/tidemark/internal/message"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

// autoCreatedQueues is what stock producers ask for when a send creates its topic.
const autoCreatedQueues = 4

// Message is what a Producer sends.
type Message struct {
	Body       []byte
	Tag        string
	Keys       []string
	Properties message.Properties // any others, such as DELAY
}

// Receipt says where a message was stored.
type Receipt struct {
	Queue    remoting.MessageQueue
	Offset   int64
	ID       string // the id that applications see
	OffsetID string
}

// Producer sends to one topic, by the route that it had when it was made.
type Producer struct {
	client *Client
	queues []Queue
	turn   atomic.Uint64
}

// Producer looks a topic up. If there is none, the first send asks the broker to create it.
func (c *Client) Producer(ctx context.Context, topic string) (*Producer, error) {
	if err := message.CheckTopic(topic); err != nil {
		return nil, err
	}
	route, err := c.Route(ctx, topic)
	missing := remoting.HasCode(err, remoting.TopicNotExist)
	if missing {
		if route, err = c.Route(ctx, remoting.TemplateTopic); remoting.HasCode(err, remoting.TopicNotExist) {
			return nil, remoting.Errorf(remoting.TopicNotExist, "there is no topic %q, and the broker does not create topics on a send", topic)
		}
	}
	if err != nil {
		return nil, err
	}
	queues := Queues(topic, route, remoting.PermWrite)
	if missing {
		queues = slices.DeleteFunc(queues, func(q Queue) bool { return q.QueueID >= autoCreatedQueues })
	}
	if len(queues) == 0 {
		return nil, fmt.Errorf("topic %q has no queue that can be written", topic)
	}
	return &Producer{client: c, queues: queues}, nil
}

// Queues returns the queues that the producer takes in turn.
func (p *Producer) Queues() []Queue { return slices.Clone(p.queues) }

// Send sends m to the next queue, and waits until it is stored.
func (p *Producer) Send(ctx context.Context, m Message) (Receipt, error) {
	return p.SendTo(ctx, p.queues[(p.turn.Add(1)-1)%uint64(len(p.queues))], m)
}

// SendTo is Send to a chosen queue.
func (p *Producer) SendTo(ctx context.Context, queue Queue, m Message) (Receipt, error) {
	keys := strings.Join(m.Keys, " ")
	if strings.ContainsAny(m.Tag+keys, "\x01\x02") {
		return Receipt{}, fmt.Errorf("a tag or key cannot contain the bytes 0x01 and 0x02: %q", m.Tag+" "+keys)
	}
	var id [16]byte
	rand.Read(id[:])
	receipt := Receipt{Queue: queue.MessageQueue, ID: fmt.Sprintf("%X", id)}
	properties := m.Properties.With(message.UniqueKey, receipt.ID).Append("WAIT", "true")
	if m.Tag != "" {
		properties = properties.Append(message.Tags, m.Tag)
	}
	if keys != "" {
		properties = properties.Append(message.Keys, keys)
	}
	conn, err := p.client.Conn(ctx, queue.Address)
	if err != nil {
		return Receipt{}, err
	}
	fields := SendFields(queue.MessageQueue, time.Now(), properties)
	response, err := conn.Do(ctx, remoting.SendMessageV2, m.Body, fields[:]...)
	if err != nil {
		return Receipt{}, err
	}
	r := response.Read()
	receipt.OffsetID, receipt.Queue.QueueID, receipt.Offset = r.String("msgId"), r.Int("queueId"), r.Int64("queueOffset")
	return receipt, r.Err()
}

// SendFields returns the header of a SendMessageV2, as the Java client writes it.
func SendFields(queue remoting.MessageQueue, born time.Time, properties message.Properties) [13]remoting.Field {
	return [...]remoting.Field{
		remoting.String("a", "tidemark-producer"),
		remoting.String("b", queue.Topic),
		remoting.String("c", remoting.TemplateTopic),
		remoting.Int("d", autoCreatedQueues),
		remoting.Int("e", queue.QueueID),
		remoting.Int("f", 0), // system flags
		remoting.Int("g", born.UnixMilli()),
		remoting.Int("h", 0), // the application's flag
		remoting.Bytes("i", properties),
		remoting.Int("j", 0),      // times reconsumed
		remoting.Bool("k", false), // unit mode
		remoting.Bool("m", false), // batch
		remoting.String("n", queue.BrokerName),
	}
}
