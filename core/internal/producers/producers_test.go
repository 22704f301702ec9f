package producers

import (
	"context"
	"errors"
	"testing"

	"github.com/tidemarkmq/tidemark/internal/message"
)

type client struct {
	replies int
	err     error
}

func (*client) CheckTransaction(*message.Stored) error { return nil }

func (c *client) PushReply(context.Context, string, *message.Message) error {
	c.replies++
	return c.err
}

func TestMembership(t *testing.T) {
	r, a, b := NewRegistry(), &client{}, &client{}
	r.Heartbeat(a, Identity{ClientID: "a"}, []string{"orders", "mail"})
	r.Join(b, []byte("orders"))
	r.Join(b, []byte("orders"))
	if r.Pick("orders", 0) != a || r.Pick("orders", 1) != b || r.Pick("orders", 2) != a {
		t.Error("the producers do not take turns")
	}
	r.Heartbeat(a, Identity{ClientID: "a"}, []string{"orders"})
	if r.Pick("mail", 0) != nil {
		t.Error("a group that the heartbeat left out is still there")
	}
	r.Unregister(a, "orders")
	if r.Pick("orders", 0) != b {
		t.Error("an unregistered producer is still asked")
	}
	r.Remove(a)
	r.Remove(b)
	if len(r.members)+len(r.groups)+len(r.byID) != 0 {
		t.Errorf("closed connections left something behind: %+v", r)
	}
}

func TestReplyFindsTheRequester(t *testing.T) {
	r, requester, forwarder, reconnected := NewRegistry(), &client{}, &client{}, &client{}
	reply := func() error {
		return r.Reply(t.Context(), "g", message.Message{Properties: message.Properties{}.Append("REPLY_TO_CLIENT", "id")})
	}
	if err := reply(); !errors.Is(err, errNoReply) {
		t.Errorf("with nobody there: %v", err)
	}
	r.Await(requester, []byte("id"))
	if err := reply(); err != nil || requester.replies != 1 {
		t.Errorf("before the first heartbeat: %v", err)
	}
	r.Heartbeat(requester, Identity{ClientID: "id"}, nil)
	r.Await(forwarder, []byte("id"))
	if err := reply(); err != nil || requester.replies != 2 {
		t.Errorf("a client that passed the request on took the reply: %v", err)
	}
	reconnected.err = errors.New("refused")
	r.Heartbeat(reconnected, Identity{ClientID: "id"}, nil)
	if err := reply(); !errors.Is(err, reconnected.err) {
		t.Errorf("the newest connection was not asked: %v", err)
	}
}
