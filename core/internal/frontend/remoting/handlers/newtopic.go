package handlers

import (
	"errors"

	"github.com/tidemarkmq/tidemark/core/internal/catalog/topics"
	"github.com/tidemarkmq/tidemark/core/internal/frontend/remoting/transport"
)

// Before a send creates its topic the other brokers are asked about it, and one that is silent is waited for. That must not hold
// up the connection's other requests, nor keep its turn from other connections. So the send steps aside, with those
// that follow it to the same topic. A one-way send does not: its client may hang up at once, and it would be dropped.

// newTopics is a connection's sends that have stepped aside. Only the connection's goroutine may use it.
type newTopics struct {
	waiting map[string][]func() // by topic, in order
	// While those of one topic are served, resumed is its name and outcome is how the asking went.
	resumed string
	outcome error
}

// mustAskError stops a send that has passed its checks, and would now create a topic.
type mustAskError struct{ topics.Config }

func (mustAskError) Error() string { return "the other brokers must be asked about the topic first" }

// PrepareTopic implements produce.TopicPreparer.
func (conn *connection) PrepareTopic(c topics.Config) error {
	switch cluster := conn.handlers.Cluster; {
	case cluster == nil:
		return nil
	case c.Name == conn.newTopics.resumed:
		return conn.newTopics.outcome
	case cluster.WouldAsk(c):
		return mustAskError{c}
	default:
		return cluster.PrepareTopic(c)
	}
}

// followsOthers has a send wait, if earlier ones to its topic do.
func (c caller) followsOthers(req *transport.Request, topic string) bool {
	if len(c.conn.newTopics.waiting) == 0 || c.conn.newTopics.waiting[topic] == nil {
		return false
	}
	c.stepAside(req, topic)
	return true
}

func (c caller) stepAside(req *transport.Request, topic string) {
	n, detached := &c.conn.newTopics, req.Detach()
	if n.waiting == nil {
		n.waiting = map[string][]func(){}
	}
	n.waiting[topic] = append(n.waiting[topic], func() { c.settle(detached, c.conn.handlers.send(c, detached)) })
}

// awaitTopic has a send wait if err says that it must, and then returns nil.
func (c caller) awaitTopic(req *transport.Request, err error) error {
	topic, must := errors.AsType[mustAskError](err)
	if !must {
		return err
	}
	conn := c.conn
	if err = conn.Go(func() {
		outcome := conn.handlers.Cluster.PrepareTopic(topic.Config)
		conn.Post(func() { conn.newTopics.resume(topic.Name, outcome) })
	}); err == nil {
		c.stepAside(req, topic.Name)
	}
	return err
}

func (n *newTopics) resume(topic string, outcome error) {
	sends := n.waiting[topic]
	delete(n.waiting, topic)
	n.resumed, n.outcome = topic, outcome
	defer func() { n.resumed, n.outcome = "", nil }()
	for _, send := range sends {
		send()
	}
}
