package interop

import (
	"slices"
	"strings"
	"testing"

	"github.com/tidemarkmq/tidemark/test/harness"
	"github.com/tidemarkmq/tidemark/test/interop/driver"
)

func TestSQLFilter(t *testing.T) {
	each(t, currentClients, func(s *scene) {
		s.createTopic(1)
		c := s.start(driver.Client{Subscriptions: s.sql("(amount BETWEEN 10 AND 20 AND NOT (region IN ('x', 'it''s'))) OR TAGS = 'vip'")})
		p := s.producer()
		p.send(s.message("in range", "amount", "15", "region", "y"))
		p.send(s.message("too much", "amount", "21", "region", "y"))
		p.send(s.message("wrong region", "amount", "15", "region", "it's"))
		p.send(s.message("no region, so unknown", "amount", "15"))
		p.send(s.message("not a number", "amount", "many", "region", "y"))
		c.awaitOnly(append(p.spread(s.topic, 1, "vip", "vip"), "in range")...)
	})
}

func TestSQLFiltersInAMixedGroup(t *testing.T) {
	each(t, currentClients, func(s *scene) {
		s.tidemarkOnly(mixed)
		s.createTopic(4)
		p := s.producer()
		var wishes []wish
		for _, tag := range []string{"a", "b"} {
			wishes = append(wishes, wish{s.start(driver.Client{Subscriptions: s.sql("TAGS = '" + tag + "'")}), s.topic, tag})
		}
		wishes = append(wishes, s.wantTag("c"))
		s.checkIncident4(p, wishes...)
		// Clients do not apply SQL again, so they see whatever the broker lets through.
		for _, w := range wishes {
			if i := slices.IndexFunc(w.heard(), func(m driver.Message) bool { return m.Tag != w.tag }); i >= 0 {
				s.Errorf("the member for %s got %+v", w.tag, w.heard()[i])
			}
		}
	})
}

func TestBroadcast(t *testing.T) {
	each(t, currentClients, func(s *scene) {
		s.createTopic(4)
		a, b := s.start(driver.Client{Broadcast: true}), s.start(driver.Client{Broadcast: true})
		sent := s.producer().spread(s.topic, 4, "", "to all")
		a.awaitOnly(sent...)
		b.awaitOnly(sent...)
	})
}

// A broadcast consumer keeps its own offsets, and starts from the first by asking for 0.
func TestBroadcastFromFirstAfterExpiry(t *testing.T) {
	each(t, currentClients, func(s *scene) {
		s.ownBroker(shortRetention)
		s.createTopic(1)
		s.producer().fill("expired", 10)
		s.awaitExpiry(10)
		s.keepFromNowOn()
		kept := s.producer().fill("kept", 3)
		s.start(driver.Client{Broadcast: true}).awaitOnly(kept...)
	})
}

func TestRequestReply(t *testing.T) {
	each(t, currentClients, func(s *scene) {
		s.createTopic(1)
		c := s.start(driver.Client{ReplyWith: s.producer().name})
		s.producer().awaitReply("ping")
		c.awaitOnly("ping")
	})
}

// awaitReply repeats a request until it is answered. A reply can reach only a
// producer that has sent a heartbeat, and Go's first comes a second after its start.
func (c *client) awaitReply(body string) {
	c.s.Helper()
	c.s.eventually(func() error {
		got, err := c.trySend("request", c.s.message(body))
		return unless(got.Body == "re: "+body, "the reply is %q: %v", got.Body, err)
	})
}

func TestNamespaces(t *testing.T) {
	each(t, currentClients, func(s *scene) {
		for _, namespace := range []string{"east", "west"} {
			s.putTopic(namespace+"%"+s.topic, 1, 6)
			s.start(driver.Client{Kind: driver.Producer, Namespace: namespace}).send(s.message(namespace, driver.Fail, "1"))
		}
		east, west := s.start(driver.Client{Namespace: "east", Brisk: true}), s.start(driver.Client{Namespace: "west", Brisk: true})
		east.awaitOnly("east")
		west.awaitOnly("west")
	})
}

func TestConsumptionSwitchedOff(t *testing.T) {
	each(t, currentClients, func(s *scene) {
		s.createTopic(1)
		sent := s.producer().fill("m", 1)
		s.putGroup(fields{"consumeEnable": false})
		puller := s.start(driver.Client{Kind: driver.Pull})
		_, err := puller.call(driver.Request{Op: "pull", Topic: s.topic})
		s.refused(err, resNoPermission, s.group)
		puller.stop()

		c := s.start(driver.Client{})
		s.putGroup(nil)
		c.awaitOnly(sent...)
	})
}

func TestGroupWithoutRetries(t *testing.T) {
	each(t, currentClients, func(s *scene) {
		s.createTopic(1)
		p, c := s.producer(), s.start(driver.Client{Brisk: true})
		s.awaitRoute("%RETRY%" + s.group)
		s.putGroup(fields{"retryQueueNums": 0})
		p.send(s.message("not retried", driver.Fail, "1"))
		s.awaitCommit(1)

		s.putGroup(nil)
		p.send(s.message("retried", driver.Fail, "1"))
		c.awaitOnly("retried")
		if !*apache {
			s.awaitDeadLetters("not retried")
		} else if s.queuesOf("%DLQ%"+s.group) > 0 {
			s.Error("there is a dead letter, but Apache drops such a message")
		}
	})
}

// Stock clients name a retry limit of their own, so this send-back goes on the wire.
func TestGroupRetryLimit(t *testing.T) {
	s := newScene(t, golang)
	s.createTopic(1)
	s.putGroup(fields{"retryMaxTimes": 0})
	sent := s.producer().send(s.message("no second chance"))
	s.tell(reqSendBack, fields{"group": s.group, "offset": s.handleOf(sent), "delayLevel": 1, "originTopic": s.topic, "originMsgId": sent.ID}, nil)
	s.awaitDeadLetters("no second chance")
}

func TestTopicPermissions(t *testing.T) {
	const readOnly, writeOnly = 4, 2
	each(t, currentClients, func(s *scene) {
		s.createTopic(1)
		p, c := s.producer(), s.start(driver.Client{Kind: driver.Pull})
		p.fill("m", 1)
		pull := driver.Request{Op: "pull", Topic: s.topic}

		s.putTopic(s.topic, 1, writeOnly)
		_, err := c.call(pull)
		s.refused(err, resNoPermission, s.topic)

		s.putTopic(s.topic, 1, readOnly)
		harness.Must(c.call(pull))(s)
		// Apache leaves this to the route, which a running producer has cached.
		reply := s.ask(s.address, reqSend, sendFields(s.topic, ""), []byte("x"))
		if want := map[bool]int{false: resNoPermission, true: resOK}[*apache]; reply.Code != want {
			s.Errorf("a send to a read-only topic got code %d, want %d", reply.Code, want)
		}
	})
}

func TestClientTracing(t *testing.T) {
	each(t, currentClients, func(s *scene) {
		s.createTopic(1)
		c := s.start(driver.Client{Trace: true})
		sent := s.start(driver.Client{Kind: driver.Producer, Trace: true}).send(s.message("traced"))
		c.awaitOnly("traced")

		traces := s.start(driver.Client{Group: unique("group"), Subscriptions: []driver.Subscription{{Topic: "RMQ_SYS_TRACE_TOPIC"}}})
		for _, step := range []string{"Pub\x01", "SubAfter\x01"} {
			s.eventually(func() error {
				return unless(slices.ContainsFunc(traces.heard(), func(m driver.Message) bool {
					return strings.Contains(m.Body, step) && strings.Contains(m.Body, sent.ID)
				}), "no trace has %q", step)
			})
		}
	})
}

func TestSystemTopicsAreRouted(t *testing.T) {
	s := newScene(t, golang)
	for _, topic := range []string{"TBW102", "DefaultCluster", "broker-a", "DefaultCluster_REPLY_TOPIC", "RMQ_SYS_TRACE_TOPIC"} {
		if s.queuesOf(topic) == 0 {
			s.Errorf("%s has no route", topic)
		}
	}
	if routed := s.queuesOf("%RETRY%"+s.group) > 0; routed == *apache {
		s.Errorf("the retry topic of a group that has never run: routed is %t", routed)
	}
}
