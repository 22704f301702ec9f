package fanout

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/message"
)

// share is one broker's part of a topic.
type share struct {
	Exists      bool          `json:"exists,omitempty"`
	ReadQueues  int           `json:"read_queues,omitempty"`
	WriteQueues int           `json:"write_queues,omitempty"`
	Closed      bool          `json:"closed,omitempty"`   // to producers or to consumers
	Consumed    bool          `json:"consumed,omitempty"` // some group has subscribed to it
	Age         time.Duration `json:"age,omitempty"`      // since it last changed
}

func (s *Service) share(name string) (share, error) {
	t := s.Reports.Topics.Get(name)
	if t == nil || t.System {
		return share{}, s.Reports.Topics.CheckName(name)
	}
	return share{
		Exists: true, ReadQueues: t.ReadQueues, WriteQueues: t.WriteQueues, Closed: !t.Readable() || !t.Writable(),
		Consumed: len(s.Reports.Consumers.GroupsOf(name)) > 0, Age: time.Since(t.Changed),
	}, nil
}

func (s *Service) grow(name string, to share) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	return s.Reports.Topics.Grow(name, to.ReadQueues, to.WriteQueues, s.Cluster.PrepareTopic)
}

// CreateTopic previews or creates a topic on every broker, or gives it more queues. New queues of a topic that
// has consumers are only made readable, until a call comes once the consumers have had time to find them.
func (s *Service) CreateTopic(ctx context.Context, name string, r adminapi.CreateTopicRequest) (adminapi.TopicChange, error) {
	switch {
	case r.Queues != nil && (*r.Queues < 1 || *r.Queues > message.MaxQueues):
		return adminapi.TopicChange{}, adminapi.Invalid("a topic has 1 to %d queues, not %d", message.MaxQueues, *r.Queues)
	case message.IsGroupTopic(name):
		return adminapi.TopicChange{}, adminapi.Conflict("the broker makes a group's retry and dead-letter topics by itself")
	}
	w := s.everywhere(ctx, request{Verb: showShare, Name: name})
	answers, missed := s.ask(ctx, w.Brokers, w.Request)
	if at := slices.IndexFunc(answers, func(a answer) bool { return a.Refusal != nil }); at >= 0 {
		return adminapi.TopicChange{}, w.named(answers[at])
	}
	c, err := planTopic(name, answers, r)
	if err != nil {
		return c, err
	}
	c.Unreached, c.Notes = append(missed, w.Unmet...), append(c.Notes, s.apacheNotes()...)
	var brokers []string
	for _, a := range answers {
		brokers = append(brokers, a.broker)
	}
	if c.Executed = r.Execute; !r.Execute || !c.Needed {
		return c, nil
	}
	to := share{ReadQueues: c.Queues}
	if c.WaitSeconds == 0 {
		to.WriteQueues = c.Queues
	}
	answers, missed = s.ask(ctx, brokers, request{Verb: growShare, Name: name, Share: to})
	if !slices.ContainsFunc(answers, func(a answer) bool { return a.Refusal == nil }) {
		return c, nowhere(answers, missed)
	}
	c.Unreached = append(c.Unreached, missed...)
	for _, a := range answers {
		if a.Refusal != nil {
			c.Unreached = append(c.Unreached, a.refused())
		}
	}
	return c, nil
}

func planTopic(name string, answers []answer, r adminapi.CreateTopicRequest) (adminapi.TopicChange, error) {
	c := adminapi.TopicChange{Topic: name, Queues: adminapi.DefaultQueues}
	has, consumed := 0, false
	for _, a := range answers {
		c.Brokers = append(c.Brokers, adminapi.TopicShare{Broker: a.broker, ReadQueues: a.Share.ReadQueues, WriteQueues: a.Share.WriteQueues})
		has, consumed = max(has, a.Share.ReadQueues, a.Share.WriteQueues), consumed || a.Share.Consumed
		if a.Share.Closed {
			c.Notes = append(c.Notes, fmt.Sprintf("On %s it is closed to producers or to consumers, and stays so.", a.broker))
		}
	}
	switch {
	case r.Queues != nil && *r.Queues < has:
		return c, adminapi.Conflict("topic %s has %d queues; with only %d, consumers would not see the messages in the rest", name, has, *r.Queues)
	case r.Queues != nil:
		c.Queues = *r.Queues
	case has > 0:
		c.Queues = has
		return c, nil
	}
	var wait time.Duration
	for _, a := range answers {
		switch {
		case a.Share.WriteQueues >= c.Queues:
		case a.Share.ReadQueues < c.Queues:
			wait = adminapi.RouteRefresh
		default:
			wait = max(wait, adminapi.RouteRefresh-a.Share.Age)
		}
		c.Needed = c.Needed || min(a.Share.ReadQueues, a.Share.WriteQueues) < c.Queues
	}
	if consumed && !r.AtOnce {
		c.WaitSeconds = int(math.Ceil(wait.Seconds()))
	}
	if c.Needed && has > 0 {
		c.Notes = append(c.Notes, "With more queues, a producer that picks a queue by key sends some keys to another one, so their order may break once.")
	}
	return c, nil
}

// Keepers names the other brokers that have a topic, and those that did not say.
func (s *Service) Keepers(ctx context.Context, topic string) (keepers []string, missed []adminapi.Unreached) {
	answers, missed := s.askEveryone(ctx, request{Verb: showShare, Name: topic})
	for _, a := range answers[1:] {
		if a.Refusal != nil {
			missed = append(missed, a.refused())
		} else if a.Share.Exists {
			keepers = append(keepers, a.broker)
		}
	}
	return keepers, missed
}
