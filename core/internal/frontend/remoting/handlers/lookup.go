package handlers

import (
	"errors"
	"math"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/catalog/access"
	"github.com/tidemarkmq/tidemark/core/internal/frontend/remoting/transport"
	"github.com/tidemarkmq/tidemark/core/internal/producing/lookup"
	"github.com/tidemarkmq/tidemark/internal/message"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

func (h *Handlers) queryMessage(c caller, req *transport.Request) error {
	r := req.Read()
	query := lookup.Query{
		Topic: r.String("topic"), Key: r.String("key"), Limit: r.OptionalInt("maxNum", 0),
		Begin: timeOf(r.OptionalInt64("beginTimestamp", 0)), End: timeOf(r.OptionalInt64("endTimestamp", math.MaxInt64)),
		UniqueOnly: r.OptionalBool("_UNIQUE_KEY_QUERY", false),
	}
	if err := r.Err(); err != nil {
		return err
	}
	if query.UniqueOnly {
		query.Limit = 0 // as Apache does: clients pick the oldest of the copies
	}
	found, err := c.LookUp(func() ([]message.Stored, error) { return lookup.ByKey(h.Store, query) })
	if err != nil {
		return err
	}
	body := transport.NewBuffer()
	for i := range found {
		body.B = remoting.AppendRecord(body.B, &found[i], h.StoreHost)
	}
	// The index is written with the messages, so it is never behind.
	req.ReplyBuffer(remoting.Success, body,
		remoting.Int("indexLastUpdateTimestamp", time.Now().UnixMilli()), remoting.Int("indexLastUpdatePhyoffset", found[0].Handle))
	return nil
}

func (h *Handlers) viewMessage(c caller, req *transport.Request) error {
	r := req.Read()
	handle := r.Int64("offset")
	if err := r.Err(); err != nil {
		return err
	}
	found, err := c.LookUp(func() ([]message.Stored, error) {
		if err := c.Message(access.Subscribe, handle); err != nil { // which reads it too
			return nil, err
		}
		m, err := lookup.ByHandle(h.Store, handle)
		return []message.Stored{m}, err
	})
	if errors.Is(err, lookup.ErrNotFound) {
		return remoting.Errorf(remoting.SystemError, "%v", err) // Apache's code here, unlike in a query
	}
	if err == nil {
		req.Reply(remoting.Success, remoting.AppendRecord(nil, &found[0], h.StoreHost))
	}
	return err
}
