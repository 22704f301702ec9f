package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/catalog/topics"
	"github.com/tidemarkmq/tidemark/core/internal/consuming/groups"
	"github.com/tidemarkmq/tidemark/internal/message"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

// PrepareTopic must run before a topic is put. If it is new, the groups that read it elsewhere are older than its
// queues here, so they are anchored at the beginning. That goes into the log ahead of the topic, and so of its first message.
func (m *Member) PrepareTopic(c topics.Config) error {
	if !m.needsAnchors(c) {
		return nil
	}
	_, err, _ := m.learning.Do(c.Name, func() (any, error) { return nil, m.learn(context.Background(), c.Name) })
	return err
}

// needsAnchors is false for a retry topic, which is always read from its beginning.
func (m *Member) needsAnchors(c topics.Config) bool {
	return m.Topics.WouldCreate(c) && !strings.HasPrefix(c.Name, message.RetryPrefix)
}

// WouldAsk reports whether PrepareTopic has anybody to ask, and so may take up to two seconds.
func (m *Member) WouldAsk(c topics.Config) bool {
	return m.needsAnchors(c) && (len(m.externalLinks()) > 0 || len(m.known()) > 0 || len(m.Routes.Brokers()) > 1)
}

// learn asks every other broker, not only those in the topic's route: a group may have subscribed to a topic that is yet to be made.
func (m *Member) learn(ctx context.Context, topic string) error {
	views := m.survey(ctx)
	ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	brokers := m.known()
	failures, refusals := make([]error, len(brokers)), make([]error, len(brokers))
	each(brokers, func(i int, b broker) {
		// Other clusters may share the name servers, and need not let this broker in.
		relevant := b.Cluster == m.self.Cluster || !b.listed || m.serves(ctx, views, b.Name, topic)
		if relevant {
			failures[i], refusals[i] = m.learnFrom(ctx, b, []string{topic})
		}
	})
	if err := errors.Join(refusals...); err != nil {
		return err
	}
	d := unanswered{Since: time.Now(), NameServers: len(m.externalLinks()) > 0 && len(views) == 0}
	for i, err := range failures {
		if err != nil {
			d.Brokers = append(d.Brokers, brokers[i].Name)
		}
	}
	if d.any() {
		m.Logger.Warn("a new topic's groups are not all known, so any group will read it from its beginning",
			"topic", topic, "unanswered", d.names(), "error", errors.Join(failures...))
	}
	return m.Unknown.set(topic, d)
}

// serves reports whether a broker is in a topic's route, or may be.
func (m *Member) serves(ctx context.Context, views []view, name, topic string) bool {
	shares, _ := m.Routes.Lookup(topic)
	for _, share := range shares {
		if share.Broker.Name == name {
			return true
		}
	}
	return slices.ContainsFunc(views, func(v view) bool {
		var route remoting.Route
		if err := m.pool.call(ctx, v.address, remoting.GetRoute, nil, &route, remoting.String("topic", topic)); err != nil {
			return !remoting.HasCode(err, remoting.TopicNotExist)
		}
		return slices.ContainsFunc(route.Queues, func(q remoting.QueueData) bool { return q.BrokerName == name })
	})
}

// learnFrom anchors b's groups at the beginning of some topics. failure is b's, and refusal is this broker's.
func (m *Member) learnFrom(ctx context.Context, b broker, names []string) (failure, refusal error) {
	readers, failure := m.ask(ctx, b, names)
	why := fmt.Sprintf("the group was known on %s when %s took on the topic", b.Name, m.self.Name)
	for _, r := range readers {
		if err := m.Consumers.Adopt(r, nil, why); err != nil {
			return failure, err
		}
	}
	return failure, nil
}

// catchUp asks the brokers that have just appeared, which at the start is all of them, about
// this broker's topics. A group that subscribed there meanwhile is anchored here at that time.
func (m *Member) catchUp(ctx context.Context, timeout time.Duration) {
	brokers := slices.DeleteFunc(m.known(), func(b broker) bool { return b.caughtUp || !b.listed || b.Cluster != m.self.Cluster })
	if len(brokers) == 0 {
		return
	}
	var names []string
	for _, t := range m.Topics.All() {
		if !strings.HasPrefix(t.Name, message.RetryPrefix) {
			names = append(names, t.Name)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	each(brokers, func(_ int, b broker) {
		readers, err := m.ask(ctx, b, names)
		for _, r := range readers {
			err = errors.Join(err, m.adoptSince(r, b.Name))
		}
		if err != nil {
			m.Logger.Debug("cannot learn another broker's groups yet", "broker", b.Name, "error", err)
			return
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		if stored := m.brokers[b.Name]; stored != nil {
			stored.caughtUp = true
		}
	})
}

func (m *Member) adoptSince(r groups.Reader, source string) error {
	t := m.Topics.Get(r.Topic)
	if t == nil || m.Unknown.Why(r.Topic) != "" { // which askAgain sees to
		return nil
	}
	ends := make([]int64, len(t.Queues))
	for id, q := range t.Queues {
		if _, ends[id] = q.Range(); !r.Since.IsZero() {
			ends[id] = q.Passed(r.Since) // a heartbeat may not wait for the bucket, and an earlier anchor skips nothing
		}
	}
	return m.Consumers.Adopt(r, ends, fmt.Sprintf("%s learned of the subscription from %s", m.self.Name, source))
}

// lateHeartbeat is how long a running client may take to find a new topic's broker, and report to it.
const lateHeartbeat = 90 * time.Second

// AnchorEarlySubscriber comes before a heartbeat is admitted. Apache's name server routes no retry topic that does not
// exist, so a consumer that waits for its topic reports to nobody. The time at which it subscribed then shows that it was there first.
func (m *Member) AnchorEarlySubscriber(group, topic string, subscribed time.Time) {
	t := m.Topics.Get(topic)
	if t == nil || time.Since(t.Created) > lateHeartbeat || strings.HasPrefix(topic, message.RetryPrefix) {
		return
	}
	if !subscribed.IsZero() && t.Created.After(subscribed) && len(m.externalLinks()) > 0 {
		// If this is refused, so is the heartbeat.
		_ = m.Consumers.Adopt(groups.Reader{Group: group, Topic: topic, Claimed: true}, nil,
			"by the client's clock it subscribed before the topic was made, and found this broker afterwards")
	}
}
