package handlers

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemarkmq/tidemark/core/internal/groups"
	"github.com/tidemarkmq/tidemark/core/internal/lookup"
	"github.com/tidemarkmq/tidemark/core/internal/transport"
	"github.com/tidemarkmq/tidemark/internal/message"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

const (
	// relayPatience is how long a consumer may take over a tool's question, as in Apache's broker.
	relayPatience = 10 * time.Second
	// pollPatience is for a question to all members. Tools wait 5 seconds or more for the whole answer.
	pollPatience = 3 * time.Second
	pollWidth    = 64
)

// connOf gives a member's connection, or nil if it has just closed.
func (h *Handlers) connOf(group string, m groups.Member) *transport.Conn {
	if c, ok := h.Consumers.Link(group, m.Conn).(*consumerConn); ok {
		return c.conn
	}
	return nil
}

// relay puts a tool's request to a group's member, and answers with what that says.
func (h *Handlers) relay(req *transport.Request, group, clientID string, body []byte, fields ...remoting.Field) error {
	var conn *transport.Conn
	for _, m := range h.status(group).Members {
		if m.Client.ID == clientID { // of several, the newest is the one that reads
			conn = h.connOf(group, m)
		}
	}
	if conn == nil {
		return remoting.Errorf(remoting.SystemError, "consumer %.255q of group %.150q is not online", clientID, group)
	}
	ctx, cancel := context.WithTimeout(req.Conn().Context(), relayPatience)
	defer cancel()
	fields = append(fields, remoting.String("consumerGroup", group), remoting.String("clientId", clientID))
	response, err := conn.Call(ctx, req.Code, body, fields...)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return remoting.Errorf(remoting.ConsumerTimeout, "consumer %.255q did not answer within %s", clientID, relayPatience)
	case err != nil:
		return remoting.Errorf(remoting.SystemError, "consumer %.255q: %v", clientID, err)
	case response.Code != remoting.Success:
		return response.Err()
	}
	req.Reply(remoting.Success, response.Body) // as bytes: it may hold fastjson's back references
	return nil
}

func (h *Handlers) getConsumerRunningInfo(_ *session, req *transport.Request) error {
	r := req.Read()
	group, clientID, stacks := r.String("consumerGroup"), r.String("clientId"), r.OptionalBool("jstackEnable", false)
	if err := r.Err(); err != nil {
		return err
	}
	return h.relay(req, group, clientID, nil, remoting.Bool("jstackEnable", stacks))
}

// consumeDirectly hands one stored message to one consumer's listener. No position moves.
func (h *Handlers) consumeDirectly(_ *session, req *transport.Request) error {
	r := req.Read()
	group, clientID, id := r.String("consumerGroup"), r.String("clientId"), r.String("msgId")
	_, handle, err := message.ParseOffsetID(id)
	if err != nil {
		r.Reject("msgId", "an offset message id")
	}
	if err := r.Err(); err != nil {
		return err
	}
	m, err := lookup.ByHandle(h.Store, handle)
	if err != nil {
		return err
	}
	return h.relay(req, group, clientID, remoting.AppendRecord(nil, &m, h.StoreHost),
		remoting.String("msgId", id), remoting.String("brokerName", h.BrokerName), remoting.String("topic", m.Topic))
}

// getConsumerStatus asks members for their own offsets. It leaves out those that do not say.
func (h *Handlers) getConsumerStatus(_ *session, req *transport.Request) error {
	r := req.Read()
	group, topic, only := r.String("group"), r.String("topic"), r.OptionalString("clientAddr") // which holds a client id
	if err := r.Err(); err != nil {
		return err
	}
	members := h.status(group).Members
	if len(members) == 0 {
		return remoting.Errorf(remoting.SystemError, "the consumer group %.150q is not online", group)
	}
	ctx, cancel := context.WithTimeout(req.Conn().Context(), pollPatience)
	defer cancel()
	var (
		mu      sync.Mutex
		asking  errgroup.Group
		offsets = map[string]remoting.QueueMap[int64]{}
	)
	asking.SetLimit(pollWidth)
	for _, m := range members {
		conn := h.connOf(group, m)
		if conn == nil || only != "" && only != m.Client.ID {
			continue
		}
		asking.Go(func() error {
			var body struct {
				Offsets remoting.QueueMap[int64] `json:"messageQueueTable"`
			}
			response, err := conn.Call(ctx, remoting.GetClientOffsets, nil, remoting.String("topic", topic), remoting.String("group", group))
			if err == nil && response.Code == remoting.Success && remoting.Unmarshal(response.Body, &body) == nil {
				mu.Lock()
				defer mu.Unlock()
				offsets[m.Client.ID] = body.Offsets
			}
			return nil
		})
	}
	_ = asking.Wait() // none fails
	return replyJSON(req, map[string]any{"consumerTable": offsets})
}
