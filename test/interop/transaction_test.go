package interop

import (
	"testing"

	"github.com/tidemarkmq/tidemark/test/interop/driver"
)

func (s *scene) transactional(check string) *client {
	s.Helper()
	return s.start(driver.Client{Kind: driver.Transactional, Check: check, Brisk: true})
}

func TestTransactions(t *testing.T) {
	each(t, currentClients, func(s *scene) {
		s.createTopic(1)
		c := s.start(driver.Client{})
		doubter := s.start(driver.Client{Kind: driver.Transactional, Check: "rollback", Group: unique("group"), Brisk: true})
		doubter.sendAs("rollback", s.message("rolled back"))
		doubter.sendAs("unknown", s.message("rolled back when asked"))
		p := s.transactional("commit")
		p.sendAs("commit", s.message("committed"))
		p.sendAs("unknown", s.message("committed when asked", "order", "17"))

		doubter.await("rolled back when asked")
		c.await("committed when asked")
		p.sendAs("commit", s.message("marker"))
		c.awaitOnly("committed", "committed when asked", "marker")
		if asked := p.deliveries("committed when asked")[0]; asked.Topic != s.topic || asked.Properties["order"] != "17" {
			s.Errorf("the producer was asked about %+v", asked)
		}
		if n := c.counts()["committed"]; n != 1 {
			s.Errorf("the committed message came %d times", n)
		}
	})
}

func TestCheckBackReachesAnotherProducer(t *testing.T) {
	each(t, currentClients, func(s *scene) {
		s.createTopic(1)
		heir, gone := s.transactional("commit"), s.transactional("unknown")
		heir.sendAs("rollback", s.message("so that it knows the broker"))
		gone.sendAs("unknown", s.message("orphan"))
		gone.stop()
		heir.await("orphan")
		s.start(driver.Client{}).awaitOnly("orphan")
	})
}

func TestRepeatedAndLateEnd(t *testing.T) {
	s := newScene(t, golang)
	s.createTopic(1)
	p := s.transactional("unknown")
	const commit, rollback = 8, 12
	end := func(half driver.Message, outcomes ...int) {
		for _, outcome := range outcomes {
			s.ask(s.address, reqEndTxn, fields{
				"producerGroup": s.group, "topic": s.topic, "msgId": half.ID, "commitOrRollback": outcome, "fromTransactionCheck": false,
				"tranStateTableOffset": half.Offset, "commitLogOffset": s.handleOf(half),
			}, nil)
		}
	}
	end(p.sendAs("unknown", s.message("twice")), commit, commit, rollback)
	end(p.sendAs("unknown", s.message("too late")), rollback, commit)
	p.sendAs("commit", s.message("marker"))

	c := s.start(driver.Client{})
	c.await("marker")
	twice, late := 1, 0
	if *apache {
		twice, late = 2, 1 // it does not remember that a transaction has ended
	}
	if got := c.counts(); got["twice"] != twice || got["too late"] != late {
		s.Errorf("deliveries: %v", got)
	}
}

func TestTransactionIsGivenUpOn(t *testing.T) {
	s := newScene(t, golang)
	s.createTopic(1)
	p, body := s.transactional("unknown"), "undecided in "+s.topic
	p.sendAs("unknown", s.message(body))
	const givenUp = "TRANS_CHECK_MAX_TIME_TOPIC"
	s.awaitRoute(givenUp)
	s.start(driver.Client{Group: unique("group"), Subscriptions: []driver.Subscription{{Topic: givenUp}}}).await(body)
	p.await(body)

	p.sendAs("commit", s.message("marker"))
	s.start(driver.Client{}).awaitOnly("marker")
}
