// Package migrate moves a topic's traffic between Apache RocketMQ and a Tidemark that
// has joined its name servers, and tells when an Apache broker is no longer needed.
//
// It keeps nothing of its own. Where a move stands follows from the topic's permissions
// and from attributes on the Tidemark, so one that is interrupted is simply run again.
package migrate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidemarkmq/tidemark/internal/remoteadmin"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

// fromAttribute, on Tidemark's topic, names the brokers whose writes it took, with ";" between them.
const fromAttribute = "tidemark.from"

// Options describe a move or a status.
type Options struct {
	// Wait is how long a client may take to act on a new route, and how long a topic must have had no write.
	Wait time.Duration
	// Back moves the traffic from Tidemark to Apache.
	Back bool
	// Orderly names groups to hold, beside those that are found to be orderly.
	Orderly []string
	// Ignore names groups that are neither held nor waited for.
	Ignore []string
	// Progress is told of each step.
	Progress func(string)
}

// Share is one broker's queues of the topic.
type Share struct {
	Broker string `json:"broker"`
	Queues int    `json:"queues"`

	broker *remoteadmin.Broker
	topic  remoteadmin.Topic
}

// The kinds of Reader.
const (
	Concurrent = "concurrent"
	Orderly    = "orderly"
	Broadcast  = "broadcast"
	Stopped    = "stopped"
	Ignored    = "ignored"
)

// Reader is a group that reads the topic.
type Reader struct {
	Group string `json:"group"`
	Kind  string `json:"kind"`
	Lag   int64  `json:"lag"` // on the queues that the traffic leaves
}

// Move is the plan for one topic.
type Move struct {
	Topic    string   `json:"topic"`
	From     []Share  `json:"from"`
	To       []Share  `json:"to"`
	Readers  []Reader `json:"readers"`
	Swapped  bool     `json:"swapped"` // producers are sent to To already
	Warnings []string `json:"warnings,omitempty"`

	Options  `json:"-"`
	tidemark *remoteadmin.Tidemark
	cluster  *remoteadmin.Cluster
	apache   []Share
}

// Plan looks at both sides, and changes nothing.
func Plan(ctx context.Context, t *remoteadmin.Tidemark, c *remoteadmin.Cluster, topic string, o Options) (*Move, error) {
	m := &Move{Topic: topic, Readers: []Reader{}, Options: o, tidemark: t, cluster: c}
	pop, err := m.findShares(ctx)
	if err != nil {
		return nil, err
	}
	routes, err := c.Routes(ctx, topic)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(routes, func(r remoteadmin.Route) bool { return r.OrderConf != "" }) {
		return nil, fmt.Errorf("the name server fixes the queues of %s by ORDER_TOPIC_CONFIG, so producers would not move; delete that entry first", topic)
	}
	if slices.ContainsFunc(m.apache, func(s Share) bool { return s.broker.Cluster == t.Cluster }) {
		m.warn("Tidemark has Apache's cluster name, %s, so replies may go to a broker that the requester does not know. If you use request-reply, give it a name of its own.", t.Cluster)
	}
	m.Swapped = !slices.ContainsFunc(m.From, func(s Share) bool { return s.topic.Writable() }) &&
		!slices.ContainsFunc(m.To, func(s Share) bool { return !s.topic.Writable() })
	return m, m.findReaders(ctx, pop)
}

func (m *Move) warn(format string, args ...any) {
	m.Warnings = append(m.Warnings, fmt.Sprintf(format, args...))
}

// findShares also returns the groups that consume by POP.
func (m *Move) findShares(ctx context.Context) (map[string]bool, error) {
	topics, err := m.tidemark.Topics(ctx)
	if err != nil {
		return nil, err
	}
	here, ok := topics[m.Topic]
	if remoteadmin.OfGroup(m.Topic) {
		return nil, errors.New("retry and dead-letter topics are not moved: each broker keeps those of its own messages")
	} else if !ok {
		return nil, fmt.Errorf("broker %s has no topic %.150q; \"broker import\" copies Apache's, and names those that it leaves out", m.tidemark.Name, m.Topic)
	}
	recorded := remoteadmin.SplitAddresses(here.Attributes[fromAttribute])
	pop, queues := map[string]bool{}, 0
	for _, b := range m.cluster.Brokers {
		topics, err := b.Topics(ctx)
		if err != nil {
			return nil, err
		}
		there, ok := topics[m.Topic]
		if !ok || !slices.Contains(recorded, b.Name) && (m.Back || !there.Writable()) {
			continue
		}
		if remoteadmin.OwnTopics(topics, b.Name, b.Cluster)[m.Topic] {
			return nil, fmt.Errorf("%s is Apache's own topic, and is not moved", m.Topic)
		} else if why := there.Unsupported(); why != "" {
			return nil, fmt.Errorf("%s cannot be moved: %s", m.Topic, why)
		}
		groups, err := b.Groups(ctx)
		if err != nil {
			return nil, err
		}
		popHere, err := b.PopGroups(ctx, topics, groups)
		if err != nil {
			return nil, err
		}
		for name, is := range popHere {
			pop[name] = pop[name] || is
		}
		m.apache = append(m.apache, Share{b.Name, there.WriteQueues, b, there})
		queues += there.WriteQueues
	}
	for _, name := range recorded {
		if !slices.ContainsFunc(m.apache, func(s Share) bool { return s.Broker == name }) {
			return nil, fmt.Errorf("%s came from %s, which is down, lacks the topic now, or is not named by --apache-broker", m.Topic, name)
		}
	}
	switch {
	case len(m.apache) == 0 && m.Back:
		return nil, fmt.Errorf("%s has not been migrated, so there is no way back to take", m.Topic)
	case len(m.apache) == 0:
		return nil, fmt.Errorf("no Apache broker takes writes for %s, so there is nothing to move", m.Topic)
	case here.WriteQueues == queues:
	case here.Writable():
		m.warn("The topic has %d write queues on Tidemark and %d on Apache, so keys change queues, and may lose their order.", here.WriteQueues, queues)
	case !m.Back:
		here.WriteQueues, here.Perm = queues, here.Perm&^remoting.PermWrite // a way back leaves the permission, and no queues
	}
	here.ReadQueues = max(here.ReadQueues, here.WriteQueues)
	m.From, m.To = m.apache, []Share{{m.tidemark.Name, here.WriteQueues, m.tidemark.Broker, here}}
	if m.Back {
		m.From, m.To = m.To, m.From
	}
	return pop, nil
}

func (m *Move) findReaders(ctx context.Context, pop map[string]bool) error {
	kinds := map[string]string{}
	// Apache's side comes first: Tidemark may know a running group by name alone.
	for _, s := range append(slices.Clone(m.apache), Share{broker: m.tidemark.Broker}) {
		names, err := s.broker.Readers(ctx, m.Topic)
		if err != nil {
			return err
		}
		groups, err := s.broker.Groups(ctx)
		if err != nil {
			return err
		}
		for _, name := range names {
			if kind := kinds[name]; kind != "" && kind != Stopped {
				continue
			}
			members, err := s.broker.Members(ctx, name)
			switch {
			case err != nil:
				return err
			case slices.Contains(m.Ignore, name):
				kinds[name] = Ignored
			case !m.Back && (pop[name] || members.Pop()):
				return fmt.Errorf("group %s reads %s by POP or gRPC, which Tidemark does not serve, so it would get no more messages; to move the topic all the same, add --ignore-group %s", name, m.Topic, name)
			case members.Broadcast():
				kinds[name] = Broadcast
			case slices.Contains(m.Orderly, name) || groups[name].Orderly || groups[name].Attributes[holdPrefix+m.Topic] != "":
				kinds[name] = Orderly
			case len(members.Clients) == 0:
				kinds[name] = Stopped
			case s.broker.Orderly(ctx, name, members.Clients[0].ID):
				kinds[name] = Orderly
			default:
				kinds[name] = Concurrent
			}
		}
	}
	for _, name := range m.Orderly {
		if kinds[name] == "" {
			return fmt.Errorf("no group %.150q reads %s; those that do are: %s", name, m.Topic, strings.Join(slices.Sorted(maps.Keys(kinds)), ", "))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(kinds)) {
		r := Reader{Group: name, Kind: kinds[name]}
		if r.Kind != Broadcast {
			var err error
			if r.Lag, err = m.lag(ctx, name, m.From); err != nil {
				return err
			}
		}
		if r.Kind == Stopped {
			m.warn("Group %s is stopped, so it cannot say whether it is orderly. If it is, add --orderly %s.", name, name)
		}
		m.Readers = append(m.Readers, r)
	}
	return nil
}

func (m *Move) lag(ctx context.Context, group string, on []Share) (sum int64, err error) {
	for _, s := range on {
		lag, err := s.broker.Lag(ctx, group, m.Topic)
		if err != nil {
			return 0, err
		}
		sum += lag
	}
	return sum, nil
}

// Names lists the brokers of some shares.
func Names(shares []Share) []string {
	names := make([]string, len(shares))
	for i, s := range shares {
		names[i] = s.Broker
	}
	return names
}

const readWrite = remoting.PermRead | remoting.PermWrite
