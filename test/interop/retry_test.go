package interop

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tidemarkmq/tidemark/test/interop/driver"
)

const forever = "1000"

// awaitDeadLetters waits until the group's dead letters are exactly bodies.
func (s *scene) awaitDeadLetters(bodies ...string) {
	s.Helper()
	s.awaitRoute("%DLQ%" + s.group)
	s.start(driver.Client{Kind: driver.Lite, Group: unique("group"), Subscriptions: []driver.Subscription{{Topic: "%DLQ%" + s.group}}}).awaitAttempts(bodies...)
}

// awaitAttempts waits until the bodies have been handed over, taken or not.
func (c *client) awaitAttempts(bodies ...string) {
	c.s.Helper()
	c.s.eventually(func() error {
		var heard []string
		for _, m := range c.heard() {
			heard = append(heard, m.Body)
		}
		slices.Sort(heard)
		return unless(slices.Equal(slices.Compact(heard), slices.Sorted(slices.Values(bodies))), "want %q, heard %q", bodies, heard)
	})
}

func (c *client) attempts(body string) (retries []int) {
	for _, m := range c.heard() {
		if m.Body == body {
			retries = append(retries, m.Retries)
		}
	}
	return retries
}

func TestRetriesAndDeadLetters(t *testing.T) {
	each(t, everyClient, func(s *scene) {
		s.createTopic(1)
		p, c := s.producer(), s.start(driver.Client{MaxRetries: 2})
		flaky := s.message("flaky", driver.Fail, "2")
		flaky.Tag = "tag"
		sent := p.send(flaky)
		p.send(s.message("poison", driver.Fail, forever))

		c.awaitOnly("flaky")
		s.awaitDeadLetters("poison")
		for _, body := range []string{"flaky", "poison"} {
			if got := c.attempts(body); !slices.Equal(got, []int{0, 1, 2}) {
				s.Errorf("%s came with retry counts %v", body, got)
			}
		}
		if last := c.deliveries("flaky")[2]; last.ID != sent.ID || last.Tag != "tag" || last.Properties["RETRY_TOPIC"] != s.topic {
			s.Errorf("sent %+v, but its retry is %+v", sent, last)
		}
	})
}

// checkOrder fails if a message was handed over before the one in front of it had been taken.
func (in inbox) checkOrder() {
	in[0].s.Helper()
	next := map[int]int64{}
	for _, m := range in.heard() {
		if m.Offset > next[m.Queue] {
			in[0].s.Fatalf("queue %d: offset %d came before %d was taken", m.Queue, m.Offset, next[m.Queue])
		}
		if !m.Failed {
			next[m.Queue] = max(next[m.Queue], m.Offset+1)
		}
	}
}

func TestOrderThroughFailuresAndRebalances(t *testing.T) {
	each(t, currentClients, func(s *scene) {
		s.createTopic(4)
		p := s.producer()
		var all []string
		sendRound := func() []string {
			round := numbered(unique("round"), 0, 12)
			for i, body := range round {
				m := s.message(body, driver.Fail, fmt.Sprint(i%5/4)) // every fifth fails once
				m.Queue = i % 4
				p.send(m)
			}
			all = append(all, round...)
			return round
		}
		a := s.start(driver.Client{Kind: driver.Orderly})
		a.await(sendRound()...)

		b := s.start(driver.Client{Kind: driver.Orderly})
		s.eventually(func() error {
			inbox{a, b}.await(sendRound()...)
			return unless(len(b.heard()) > 0, "the new member has got no queue")
		})
		sendRound()
		a.stop()
		sendRound()
		inbox{a, b}.await(all...)
		inbox{a, b}.checkOrder()
	})
}

func TestOrderlyDeadLetter(t *testing.T) {
	each(t, currentClients, func(s *scene) {
		s.createTopic(1)
		p := s.producer()
		p.send(s.message("poison", driver.Fail, forever))
		p.send(s.message("next"))
		c := s.start(driver.Client{Kind: driver.Orderly, MaxRetries: 2})
		c.awaitOnly("next")
		s.awaitDeadLetters("poison")
		if got := c.attempts("poison"); len(got) < 3 {
			s.Errorf("it was given up on after the retry counts %v", got)
		}
	})
}
