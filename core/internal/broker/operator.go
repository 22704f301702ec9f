package broker

import (
	"github.com/tidemarkmq/tidemark/core/internal/base/traffic"
	"github.com/tidemarkmq/tidemark/core/internal/catalog/topics"
	"github.com/tidemarkmq/tidemark/core/internal/producing/produce"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
	"github.com/tidemarkmq/tidemark/internal/message"
)

// Sent says where an operator's message is.
type Sent struct {
	Queue     int
	Offset    int64
	UniqueKey string
}

// SendForOperator stores one message in a topic that exists, and waits until that is durable. The admin port has checked the right to.
func (b *Broker) SendForOperator(m message.Message) (sent Sent, err error) {
	if err := b.checkOpen(topics.Write); err != nil {
		return sent, err
	}
	draft, err := b.Producer.Prepare(&produce.Request{Message: m})
	if err != nil {
		return sent, err
	}
	var r Receipt
	done := make(chan error, 1)
	r.Done = func(placed []store.Placement, err error) {
		if err == nil {
			sent = Sent{int(r.Queue), placed[0].Offset, string(r.UniqueKey)}
		}
		done <- err
	}
	if err := b.storeSend(m.Topic, draft, new(traffic.Cursor), &r); err != nil {
		return Sent{}, err
	}
	err = <-done
	return sent, err
}
