package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tidemarkmq/tidemark/internal/message"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

const (
	// Routes and members are asked for again this often, and more often while the topic is missing.
	refreshEvery        = 10 * time.Second
	refreshWhileMissing = 500 * time.Millisecond
	holdPullsFor        = 15 * time.Second
	messagesPerPull     = 32
)

// ErrStop, returned by Consumer.Handle, ends Run after that message, which counts as consumed.
var ErrStop = errors.New("stop consuming")

// Consumer is one member of a clustering group. To a broker it is a push consumer.
type Consumer struct {
	NameServer string
	Access     Access
	Group      string
	Topic      string
	Tags       string               // "a || b"; "" takes all
	From       remoting.ConsumeFrom // FromLast (the default) or FromFirst
	ClientID   string               // made up if empty

	// Handle gets one message at a time, in order within each queue, and may keep
	// it. Any error but ErrStop ends Run with that message unconsumed.
	Handle func(*message.Stored) error
	// Assigned, if set, is told this member's queues of Topic at the start and
	// whenever they change, once the broker has said where each begins.
	Assigned func([]Queue)
}

// member is a running Consumer.
type member struct {
	Consumer
	client        *Client
	subscriptions []remoting.Subscription
	end           context.CancelCauseFunc
	brokers       map[string]*Conn // those that have had a heartbeat
	readers       map[Queue]*reader
	assigned      []Queue // what Assigned was last told; nil before that

	handleMu sync.Mutex
}

// Run consumes until ctx ends, Handle says so, or something fails. Then it commits
// what was handled and leaves the group. The first two are no error.
func (c Consumer) Run(ctx context.Context) error {
	if err := cmp.Or(message.CheckGroup(c.Group), message.CheckTopic(c.Topic)); err != nil {
		return err
	}
	changed := make(chan struct{}, 1)
	client, err := Connect(ctx, c.NameServer, Options{Access: c.Access, OnRequest: func(conn *Conn, request *remoting.Command) {
		if request.Code == remoting.NotifyMembersChanged {
			select {
			case changed <- struct{}{}:
			default:
			}
		} else if !request.IsOneway() {
			_ = conn.Respond(request, remoting.NotSupported, nil) // a broken connection shows in the next pull
		}
	}})
	if err != nil {
		return err
	}
	defer client.Close()

	c.ClientID = cmp.Or(c.ClientID, "tidemark@"+rand.Text()[:10])
	c.From = cmp.Or(c.From, remoting.FromLast)
	m := &member{Consumer: c, client: client, brokers: map[string]*Conn{}, readers: map[Queue]*reader{}}
	version := time.Now().UnixMilli()
	m.subscriptions = []remoting.Subscription{{Topic: c.Topic, Expression: cmp.Or(c.Tags, "*"), Version: version}}
	if retry := message.RetryPrefix + c.Group; retry != c.Topic {
		m.subscriptions = append(m.subscriptions, remoting.Subscription{Topic: retry, Expression: "*", Version: version})
	}

	running, end := context.WithCancelCause(ctx)
	defer end(nil)
	m.end = end
	for running.Err() == nil {
		wait, err := m.rebalance(running)
		if err != nil {
			end(err)
		}
		select {
		case <-running.Done():
		case <-changed:
		case <-time.After(wait):
		}
	}
	if err = context.Cause(running); errors.Is(err, ErrStop) || errors.Is(err, context.Cause(ctx)) {
		err = nil
	}
	return cmp.Or(err, m.leave(context.WithoutCancel(ctx)))
}

// rebalance takes up this member's share of the queues, and says when to look again.
func (m *member) rebalance(ctx context.Context) (time.Duration, error) {
	wait := refreshEvery
	var topics [][]Queue
	for _, s := range m.subscriptions {
		route, err := m.client.Route(ctx, s.Topic)
		if err != nil && !remoting.HasCode(err, remoting.TopicNotExist) {
			return 0, fmt.Errorf("looking up topic %s: %w", s.Topic, err)
		}
		if queues := Queues(s.Topic, route, remoting.PermRead); len(queues) > 0 {
			topics = append(topics, queues)
		} else if s.Topic == m.Topic {
			wait = refreshWhileMissing
		}
	}
	if err := m.heartbeat(ctx, slices.Concat(topics...)); err != nil {
		return 0, fmt.Errorf("joining group %s: %w", m.Group, err)
	}

	mine := map[Queue]bool{}
	for _, queues := range topics {
		var list remoting.ConsumerList
		err := m.brokers[queues[0].Address].DoJSON(ctx, remoting.GetConsumerList, nil, &list, remoting.String("consumerGroup", m.Group))
		if err != nil {
			return 0, fmt.Errorf("listing the members of group %s: %w", m.Group, err)
		}
		for _, queue := range share(queues, list.ClientIDs, m.ClientID) {
			mine[queue] = true
		}
	}
	return wait, m.read(ctx, mine)
}

// heartbeat reports to every broker that has, or has had, one of the queues.
func (m *member) heartbeat(ctx context.Context, queues []Queue) error {
	for _, queue := range queues {
		conn, err := m.client.Conn(ctx, queue.Address)
		if err != nil {
			return err
		}
		m.brokers[queue.Address] = conn
	}
	data := remoting.HeartbeatData{ClientID: m.ClientID, Consumers: []remoting.ConsumerData{{
		Group: m.Group, Type: remoting.PushConsumer, Model: remoting.Clustering, From: m.From, Subscriptions: m.subscriptions,
	}}}
	for _, conn := range m.brokers {
		if err := conn.DoJSON(ctx, remoting.Heartbeat, data, nil); err != nil {
			return err
		}
	}
	return nil
}

// share deals queues as stock clients do by default: in runs, to members in order of id.
func share(queues []Queue, members []string, self string) []Queue {
	rank := slices.Index(slices.Sorted(slices.Values(members)), self)
	if rank < 0 {
		return nil
	}
	each, extra := len(queues)/len(members), len(queues)%len(members)
	return queues[rank*each+min(rank, extra) : (rank+1)*each+min(rank+1, extra)]
}

// read stops and starts readers until there is one for each queue in mine.
func (m *member) read(ctx context.Context, mine map[Queue]bool) error {
	for queue, r := range m.readers {
		if !mine[queue] {
			delete(m.readers, queue)
			if err := r.stop(context.WithoutCancel(ctx)); err != nil {
				return err
			}
		}
	}
	var added []*reader
	assigned := []Queue{}
	for _, queue := range slices.SortedFunc(maps.Keys(mine), func(a, b Queue) int { return a.Compare(b.MessageQueue) }) {
		if m.readers[queue] == nil {
			r, err := m.newReader(ctx, queue)
			if err != nil {
				return fmt.Errorf("finding where to start queue %d of %s: %w", queue.QueueID, queue.Topic, err)
			}
			added = append(added, r)
		}
		if queue.Topic == m.Topic {
			assigned = append(assigned, queue)
		}
	}
	if m.Assigned != nil && (m.assigned == nil || !slices.Equal(assigned, m.assigned)) {
		m.assigned = assigned
		m.Assigned(slices.Clone(assigned))
	}
	for _, r := range added {
		m.readers[r.queue] = r
		r.start(ctx)
	}
	return nil
}

func (m *member) leave(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for _, r := range m.readers {
		err = cmp.Or(err, r.stop(ctx))
	}
	for _, conn := range m.brokers {
		_, refused := conn.Do(ctx, remoting.UnregisterClient, nil, remoting.String("clientID", m.ClientID), remoting.String("consumerGroup", m.Group))
		err = cmp.Or(err, refused)
	}
	return err
}
