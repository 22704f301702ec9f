package broker

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tidemarkmq/tidemark/core/internal/base/traffic"
	"github.com/tidemarkmq/tidemark/core/internal/catalog/access"
	"github.com/tidemarkmq/tidemark/core/internal/catalog/topics"
	"github.com/tidemarkmq/tidemark/core/internal/consuming/consume"
	"github.com/tidemarkmq/tidemark/core/internal/consuming/filter"
)

// Expression is a filter as a client writes it. Its Type is TAG, which is the default, or SQL92.
type Expression struct{ Type, Text string }

// Parse gives the filter, or an error of kind BadFilter.
func (e Expression) Parse() (*filter.Filter, error) {
	switch {
	case e.Type == "" || strings.EqualFold(e.Type, "TAG"):
		return filter.Tags(e.Text)
	case strings.EqualFold(e.Type, "SQL92"):
		return filter.SQL(e.Text)
	}
	return nil, fmt.Errorf("%w: its type is %.40q; use TAG or SQL92", filter.ErrInvalid, e.Type)
}

// Delivery takes the answer to one pull, on the connection's goroutine.
type Delivery interface {
	consume.Delivery
	// Size counts the messages that were added and not discarded, and the bytes that they take on the wire.
	Size() (messages, bytes int)
}

// Pull is a pull in progress. A front end reuses it after the Delivery's Done, so a routine pull allocates nothing.
type Pull struct {
	Delivery
	Request consume.PullRequest
	session *Session
}

// Done counts what the pull is about to be answered with.
func (p *Pull) Done(out consume.Outcome, err error) {
	if messages, bytes := p.Size(); p.session.note("pull", p.Request.Group, p.Request.Topic, err) == nil {
		table := p.session.broker.Traffic
		if table.Pulled(messages > 0); messages > 0 {
			p.session.delivered.Meter(table, traffic.Key{Flow: traffic.Delivered, Group: p.Request.Group, Topic: p.Request.Topic}).Add(messages, bytes)
		}
	}
	p.Delivery.Done(out, err)
}

// Pull serves p now, or once there is something to say. If e is nil, the filter is the one in the client's heartbeat.
func (c Caller) Pull(p *Pull, e *Expression) error {
	err := c.mayConsume(p.Request.Group, p.Request.Topic)
	if err == nil {
		p.Request.Quota, err = c.enter()
	}
	if err == nil && e != nil {
		p.Request.Filter, p.Request.Memory.Keeps, err = c.parseOnce(*e)
	}
	if err != nil {
		return c.note("pull", p.Request.Group, p.Request.Topic, err)
	}
	if err = c.broker.checkOpen(topics.Read); err == nil { // a drain is no fault, so it is not on record
		p.session = c.Session
		c.consumer().Pull(&p.Request, p)
	}
	return err
}

func (c Caller) mayConsume(group, topic string) error {
	return cmp.Or(c.Group(access.Subscribe, group), c.Topic(access.Subscribe, topic))
}

// Query gives done the offset at which the caller starts on a queue, or none if the client's own setting applies.
// With onlyStored it starts nothing, and gives the group's position if there is one. done gets an error only if this node may no longer lead.
func (c Caller) Query(group, topic string, queue int, onlyStored bool, done func(offset int64, none bool, err error)) error {
	if err := c.note("offset query", group, topic, c.mayConsume(group, topic)); err != nil {
		return err
	}
	answer := func(offset int64, none bool) { c.broker.confirm(func(err error) { done(offset, none, err) }) }
	if onlyStored {
		offset, ok := c.broker.Consumers.Position(group, topic, queue)
		answer(offset, !ok)
	} else {
		c.consumer().Query(group, topic, queue, answer)
	}
	return nil
}

// Commit takes a client's offset. done is nil unless the client waits for the outcome to be in the log.
// Such a commit may turn out to be a reset, which needs an administrator.
func (c Caller) Commit(group, topic string, queue int, offset int64, done func(error)) error {
	if err := c.note("commit", group, topic, c.mayConsume(group, topic)); err != nil {
		return err
	}
	if done != nil {
		c.consumer().Vouch(c.String(), c.Administer())
	}
	return c.consumer().Commit(group, topic, queue, offset, done)
}
