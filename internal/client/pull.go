package client

import (
	"context"
	"time"

	"github.com/tidemarkmq/tidemark/internal/message"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

// Pull is one request for messages.
type Pull struct {
	Group  string
	Queue  remoting.MessageQueue
	Offset int64
	Max    int
	Hold   time.Duration // how long the broker may wait for a message
	Commit int64         // stored if above 0
	Filter string        // a tag expression of its own; "" uses the heartbeat's
}

// Fields returns the header of a PullMessage, as the Java client writes it.
func (p *Pull) Fields() [14]remoting.Field {
	var flags int
	var subscription remoting.Field
	if p.Commit > 0 {
		flags |= remoting.PullCommit
	}
	if p.Hold > 0 {
		flags |= remoting.PullSuspend
	}
	if p.Filter != "" {
		flags |= remoting.PullSubscription
		subscription = remoting.String("subscription", p.Filter)
	}
	return [...]remoting.Field{
		remoting.String("consumerGroup", p.Group),
		remoting.String("topic", p.Queue.Topic),
		remoting.Int("queueId", p.Queue.QueueID),
		remoting.Int("queueOffset", p.Offset),
		remoting.Int("maxMsgNums", p.Max),
		remoting.Int("maxMsgBytes", 256<<10),
		remoting.Int("sysFlag", flags),
		remoting.Int("commitOffset", p.Commit),
		remoting.Int("suspendTimeoutMillis", p.Hold.Milliseconds()),
		subscription,
		remoting.Int("subVersion", 0),
		remoting.String("expressionType", remoting.ExpressionTag),
		remoting.String("bname", p.Queue.BrokerName),
		remoting.Int("ReqT", 0),
	}
}

// Pulled is the answer to a Pull.
type Pulled struct {
	Code           remoting.Code // Success, PullNotFound, PullRetryImmediately or PullOffsetMoved
	Next, Min, Max int64
	Messages       []message.Stored // as stored: see Message.Inflate
}

// Pull makes one pull.
func (c *Conn) Pull(ctx context.Context, p Pull) (Pulled, error) {
	ctx, cancel := context.WithTimeout(ctx, p.Hold+timeout)
	defer cancel()
	fields := p.Fields()
	response, err := c.Call(ctx, remoting.PullMessage, nil, fields[:]...)
	if err != nil {
		return Pulled{}, err
	}
	switch response.Code {
	case remoting.Success, remoting.PullNotFound, remoting.PullRetryImmediately, remoting.PullOffsetMoved:
	default:
		return Pulled{}, response.Err()
	}
	r := response.Read()
	pulled := Pulled{Code: response.Code, Next: r.Int64("nextBeginOffset"), Min: r.Int64("minOffset"), Max: r.Int64("maxOffset")}
	for rest := response.Body; len(rest) > 0; {
		var m message.Stored
		if _, rest, err = remoting.ReadRecord(rest, &m); err != nil {
			return Pulled{}, err
		}
		pulled.Messages = append(pulled.Messages, m)
	}
	return pulled, r.Err()
}
