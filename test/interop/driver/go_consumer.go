package driver

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
)

func (d *goDriver) newConsumer(name string, c *Client) (goClient, error) {
	if c.Kind == Assigned || c.Kind == Scheduled {
		return nil, fmt.Errorf("the Go client has no %s consumer", c.Kind)
	}
	options := []consumer.Option{
		consumer.WithNameServer(c.nameServers()), consumer.WithInstance(name), consumer.WithGroupName(c.Group),
		consumer.WithNamespace(c.Namespace), consumer.WithConsumerOrder(c.Kind == Orderly),
		consumer.WithConsumerModel(consumer.Clustering),
		consumer.WithConsumeFromWhere(map[string]consumer.ConsumeFromWhere{
			"last": consumer.ConsumeFromLastOffset, "first": consumer.ConsumeFromFirstOffset, "timestamp": consumer.ConsumeFromTimestamp,
		}[c.From]),
	}
	if !c.Stock {
		options = append(options, consumer.WithConsumeGoroutineNums(1), consumer.WithSuspendCurrentQueueTimeMillis(100*time.Millisecond))
	}
	if c.Marks {
		d.marking.Store(c.Group, name)
	}
	if c.User != "" {
		options = append(options, consumer.WithCredentials(c.credentials()))
	}
	if c.Timestamp != 0 {
		options = append(options, consumer.WithConsumeTimestamp(time.Unix(c.Timestamp, 0).UTC().Format("20060102150405")))
	}
	if c.Broadcast {
		options = append(options, consumer.WithConsumerModel(consumer.BroadCasting))
	}
	if c.MaxRetries != 0 {
		options = append(options, consumer.WithMaxReconsumeTimes(int32(c.MaxRetries)))
	}
	if c.Trace {
		options = append(options, consumer.WithTrace(&primitive.TraceConfig{NamesrvAddrs: c.nameServers(), GroupName: c.Group}))
	}

	if c.Kind == Lite || c.Kind == Pull {
		pull, err := rocketmq.NewPullConsumer(options...)
		if err != nil {
			return nil, err
		}
		return pull, pull.Subscribe(c.Subscriptions[0].Topic, c.Subscriptions[0].selector())
	}
	push, err := rocketmq.NewPushConsumer(options...)
	if err != nil {
		return nil, err
	}
	listener := func(ctx context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
		if d.deliver(name, c, messages[0]) {
			return consumer.ConsumeSuccess, nil
		}
		if c.Kind == Orderly {
			return consumer.SuspendCurrentQueueAMoment, nil
		}
		retry, _ := primitive.GetConcurrentlyCtx(ctx)
		retry.DelayLevelWhenNextConsume = 1
		return consumer.ConsumeRetryLater, nil
	}
	for _, s := range c.Subscriptions {
		if err := push.Subscribe(s.Topic, s.selector(), listener); err != nil {
			return nil, err
		}
	}
	return push, nil
}

func (s Subscription) selector() consumer.MessageSelector {
	if s.SQL != "" {
		return consumer.MessageSelector{Type: consumer.SQL92, Expression: s.SQL}
	}
	return consumer.MessageSelector{Type: consumer.TAG, Expression: cmp.Or(s.Tags, "*")}
}

// poll feeds a polling consumer's messages to the listener until it is stopped.
func (d *goDriver) poll(name string, c *Client, pull rocketmq.PullConsumer) {
	for running := true; running; _, running = d.clients.Load(name) {
		if batch, err := pull.Poll(context.Background(), 200*time.Millisecond); err == nil {
			for _, m := range batch.GetMsgList() {
				d.deliver(name, c, m)
			}
			pull.ACK(context.Background(), batch, consumer.ConsumeSuccess)
		}
	}
}

// deliver is every consumer's listener. It reports whether it took the message.
func (d *goDriver) deliver(name string, c *Client, m *primitive.MessageExt) bool {
	heard := fromGo(m)
	failures, _ := strconv.Atoi(m.GetProperty(Fail))
	heard.Failed = heard.Retries < failures
	if p, ok := d.clients.Load(c.ReplyWith); ok {
		reply, err := consumer.CreateReplyMessage(m, nil)
		if err == nil {
			reply.Body = []byte("re: " + heard.Body) // CreateReplyMessage drops the body that it is given
			_, err = p.(rocketmq.Producer).SendSync(context.Background(), reply)
		}
		heard.Failed = err != nil
	}
	time.Sleep(time.Duration(c.Slow) * time.Millisecond)
	heard.Until = time.Now().UnixMilli()
	d.write(Reply{Name: name, Messages: []Message{heard}})
	return !heard.Failed
}
