package interop

import (
	"strings"
	"testing"

	"github.com/tidemarkmq/tidemark/test/interop/driver"
)

// killDuring calls send over and over, kills and restarts the broker in the
// middle of that, and returns the bodies that were acknowledged.
func (s *scene) killDuring(send func(body string) error) []string {
	s.Helper()
	l := s.startLoad(func(i int) []string {
		body := numbered("m", i, i+1)
		if send(body[0]) != nil {
			return nil
		}
		return body
	})
	s.awaitMore(l, 20)
	s.crash()
	s.awaitMore(l, 20)
	l.stop()
	return l.sent()
}

// One broker carries every feature at once, each on its own topic and group, and
// is killed while all of them are sending and consuming.
func TestKillLosesNothing(t *testing.T) {
	features := []struct {
		name, mode         string
		properties         []string
		producer, consumer driver.Client
	}{
		{name: "plain"},
		{name: "async", mode: "async"},
		{name: "lite", consumer: driver.Client{Kind: driver.Lite}},
		{name: "ordered", consumer: driver.Client{Kind: driver.Orderly}},
		{name: "retry", properties: []string{driver.Fail, "2"}},
		{name: "level", properties: []string{"DELAY", "2"}},
		{name: "timer", properties: []string{"TIMER_DELAY_MS", "3000"}},
		{name: "commit", mode: "commit", producer: driver.Client{Kind: driver.Transactional, Check: "commit"}},
		{name: "check-back", mode: "unknown", producer: driver.Client{Kind: driver.Transactional, Check: "commit"}},
		{name: "sql", properties: []string{"n", "1"}, consumer: driver.Client{Subscriptions: []driver.Subscription{{Topic: "sql", SQL: "n = 1"}}}},
		{name: "broadcast", consumer: driver.Client{Broadcast: true}},
		{name: "namespace", producer: driver.Client{Namespace: "east"}, consumer: driver.Client{Namespace: "east"}},
	}
	each(t, currentClients, func(s *scene) {
		s.ownBroker("[transactions]\ncheck_interval = \"3s\"\nmax_checks = 100\n")
		s.driver()
		var loads []*load
		var consumers []*client
		for _, f := range features {
			if f.mode == "async" && s.client == golang {
				continue // v2.1.2 panics, whatever the broker, when an async send gets no answer
			}
			own := *s
			own.topic, own.group = f.name, s.group+"-"+f.name
			own.putTopic(strings.TrimPrefix(f.producer.Namespace+"%"+f.name, "%"), 2, 6)
			if f.producer.Kind == "" {
				f.producer.Kind = driver.Producer
			}
			if f.mode == "" {
				f.mode = "sync"
			}
			p := own.start(f.producer)
			consumers = append(consumers, own.start(f.consumer))
			loads = append(loads, s.startLoad(func(i int) []string {
				body := numbered(f.name, i, i+1)
				if _, err := p.trySend(f.mode, own.message(body[0], f.properties...)); err != nil {
					return nil
				}
				return body
			}))
		}
		for _, c := range consumers {
			s.eventually(func() error { return unless(len(c.counts()) > 0, "%s has got nothing", c.s.topic) })
		}

		s.crash()
		for _, l := range loads {
			s.awaitMore(l, 3)
			l.stop()
		}
		for i, c := range consumers {
			c.await(loads[i].sent()...)
			if c.s.topic == "ordered" {
				inbox{c}.checkOrder()
			}
		}
	})
}

func TestKillKeepsBatchesWhole(t *testing.T) {
	each(t, currentClients, func(s *scene) {
		s.ownBroker("")
		s.createTopic(1)
		p := s.producer()
		acked := s.killDuring(func(body string) error {
			_, err := p.trySend("batch", s.message(body), s.message(body), s.message(body))
			return err
		})
		c := s.start(driver.Client{})
		c.await(append(acked, s.producer().fill("marker", 3)...)...)
		for body, n := range c.counts() {
			if n%3 != 0 && !strings.HasPrefix(body, "marker") {
				s.Errorf("of the batch %s, %d messages came", body, n)
			}
		}
	})
}

func TestKillKeepsSettingsAndRollbacks(t *testing.T) {
	s := newScene(t, golang)
	s.ownBroker("")
	s.createTopic(1)
	p := s.transactional("commit")
	p.sendAs("rollback", s.message("rolled back"))
	p.sendAs("unknown", s.message("in doubt"))
	s.putGroup(fields{"consumeEnable": false})
	s.crash()

	_, err := s.start(driver.Client{Kind: driver.Pull}).call(driver.Request{Op: "pull", Topic: s.topic})
	s.refused(err, resNoPermission, s.group)
	// Had the rollback been lost, the check-back would have committed it first.
	s.start(driver.Client{Group: unique("group")}).awaitOnly("in doubt")
}

func TestRequestReplyAfterKill(t *testing.T) {
	each(t, currentClients, func(s *scene) {
		s.ownBroker("")
		s.createTopic(1)
		s.start(driver.Client{ReplyWith: s.producer().name})
		p := s.start(driver.Client{Kind: driver.Producer, Brisk: true})
		p.awaitReply("before")
		s.crash()
		p.awaitReply("after")
	})
}
