//go:build java

package interop

import (
	"slices"
	"testing"

	"github.com/tidemarkmq/tidemark/internal/decision"
	"github.com/tidemarkmq/tidemark/test/harness"
	"github.com/tidemarkmq/tidemark/test/interop/driver"
)

// offset is what the broker tells a plain pull consumer of queue 0.
func (c *client) offset() int64 {
	c.s.Helper()
	return harness.Must(c.call(driver.Request{Op: "offset", Topic: c.s.topic}))(c.s).Next
}

func (c *client) seek(offset int64) {
	c.s.Helper()
	harness.Must(c.call(driver.Request{Op: "seek", Topic: c.s.topic, Offset: offset}))(c.s)
}

// pullFrom reads queue 0 to its end as a plain pull consumer's loop does, and checks that it gets just these bodies.
func (c *client) pullFrom(offset int64, want ...string) {
	c.s.Helper()
	var got []string
	for end := c.s.offset(reqMaxOffset, fields{}); offset < end; {
		c.s.eventually(func() error {
			reply, err := c.call(driver.Request{Op: "pull", Topic: c.s.topic, Offset: offset})
			if err != nil {
				return err
			}
			for _, m := range reply.Messages {
				got = append(got, m.Body)
			}
			from := offset
			offset = reply.Next
			return unless(offset != from, "a pull at %d gets %s", from, reply.Status)
		})
	}
	if !slices.Equal(got, want) {
		c.s.Fatalf("pulled %d messages, not %d: %.20q", len(got), len(want), got)
	}
}

// awaitOwnCommit waits until a client with Marks has committed an offset of the scene's topic, whatever the broker makes of that.
func (c *client) awaitOwnCommit(offset int64) {
	c.s.Helper()
	c.s.eventually(func() error {
		return unless(slices.ContainsFunc(c.process.Told(), func(r driver.Reply) bool {
			return r.Name == c.name && r.Mark != nil && r.Mark.Commit && r.Mark.Topic == c.s.topic && r.Mark.Offset == offset
		}), "the client has not committed %d", offset)
	})
}

// A lite pull consumer commits only as far as the last message that it was given.
func TestNoLagForWhatAPullConsumerDoesNotWant(t *testing.T) {
	each(t, currentJava, func(s *scene) {
		s.createTopic(1)
		p := s.producer()
		want := p.fillWith("a", 10, "a")
		p.fillWith("b", 10, "b")
		s.start(driver.Client{Kind: driver.Lite, Subscriptions: s.tags("a"), Stock: true}).awaitOnly(want...)
		if *apache {
			s.awaitCommit(10)
		} else {
			s.awaitCommit(20)
		}
	})
}

// The schedule service's heartbeat says "*", whatever it pulls with.
func TestScheduleServiceBesideAPushConsumer(t *testing.T) {
	each(t, currentJava, func(s *scene) {
		s.tidemarkOnly(mixed)
		s.createTopic(1)
		p := s.producer()
		a := s.start(driver.Client{Subscriptions: s.tags("a"), Stock: true})
		b := s.start(driver.Client{Kind: driver.Scheduled, Subscriptions: s.tags("b"), Stock: true})
		hello := p.fillWith("hello", 1, "b")
		b.await(hello...)

		forA, forB := p.fillWith("a", 100, "a"), p.fillWith("b", 100, "b")
		b.awaitOnly(append(hello, forB...)...)
		a.awaitOnly(forA...)
		s.awaitCommit(201)
	})
}

// A consumer that assigns itself a queue states its filter only in its pulls.
func TestAssignedConsumerLeavesOtherTagsAlone(t *testing.T) {
	s := newScene(t, java55)
	s.tidemarkOnly(mixed)
	s.createTopic(1)
	p := s.producer()
	s.release(s.tags("a"), p.fillWith("before", 1, "a")...)

	b := s.start(driver.Client{Kind: driver.Assigned, Subscriptions: s.tags("b"), Stock: true, Marks: true})
	forA, forB := p.fillWith("a", 100, "a"), p.fillWith("b", 100, "b")
	b.awaitOnly(forB...)
	b.awaitOwnCommit(201)
	s.start(driver.Client{Subscriptions: s.tags("a"), Stock: true}).awaitOnly(forA...)
}

func TestPlainPullSeeksAfterAReset(t *testing.T) {
	each(t, currentJava, func(s *scene) {
		s.tidemarkOnly("Apache answers the first pull after a reset with the new offset, wherever that pull is")
		s.createTopic(1)
		all := s.producer().fill("m", 100)
		running := s.start(driver.Client{Kind: driver.Pull, Stock: true})
		running.offset()
		harness.Must(running.call(driver.Request{Op: "pull", Topic: s.topic}))(s)
		harness.Must(running.call(driver.Request{Op: "commit", Topic: s.topic, Offset: 10}))(s)
		s.awaitCommit(10)

		s.reset(100)
		s.onRecord(decision.Reset, s.movedTo(0, 100))
		running.pullFrom(60, all[60:]...)
		s.start(driver.Client{Kind: driver.Pull, Stock: true}).pullFrom(60, all[60:]...)
	})
}

// partTags leaves a stopped group with tag b at offset 20 and tag a at 40, the end. It returns the queue's bodies.
func (s *scene) partTags(p *client) []string {
	s.Helper()
	a, b := s.wantTag("a"), s.wantTag("b")
	all := slices.Concat(p.fillWith("early a", 10, "a"), p.fillWith("early b", 10, "b"))
	s.awaitCommit(20)
	b.stop()
	all = slices.Concat(all, p.fillWith("late b", 10, "b"), p.fillWith("late a", 10, "a"))
	s.awaitCommit(40)
	a.stop()
	return all
}

func TestSeekBackWhereTagsStandApart(t *testing.T) {
	each(t, currentJava, func(s *scene) {
		s.tidemarkOnly(mixed)
		s.createTopic(1)
		all := s.partTags(s.producer())
		plain := s.start(driver.Client{Kind: driver.Pull, Subscriptions: s.tags("a || b"), Stock: true})
		plain.offset()
		plain.pullFrom(25, all[25:]...) // back for tag a, and forward for b
		plain.pullFrom(5, all[5:]...)
		plain.stop()

		lite := s.start(driver.Client{Kind: driver.Lite, Subscriptions: s.tags("a || b"), Stock: true})
		lite.awaitOnly(all[20:30]...)
		lite.seek(5)
		lite.awaitOnly(all[5:]...)
	})
}

// Each service is told of one queue to share with the other, until its pulls show that it wants another tag.
func TestTwoScheduleServicesInOneGroup(t *testing.T) {
	each(t, currentJava, func(s *scene) {
		s.tidemarkOnly(mixed)
		s.createTopic(1)
		p := s.producer()
		a := s.start(driver.Client{Kind: driver.Scheduled, Subscriptions: s.tags("a"), Stock: true})
		b := s.start(driver.Client{Kind: driver.Scheduled, Subscriptions: s.tags("b"), Stock: true})
		forA, forB := p.fillWith("a", 100, "a"), p.fillWith("b", 100, "b")
		a.awaitOnly(forA...)
		b.awaitOnly(forB...)
		s.awaitCommit(200)
	})
}

// The backlog is more than the client buffers, so its replay is under way when the broker is killed.
func TestSeekBackOutlivesARestart(t *testing.T) {
	each(t, currentJava, func(s *scene) {
		s.ownBroker("")
		s.createTopic(1)
		p := s.producer()
		first := p.fillWith("first", 1, "a")
		s.release(s.tags("a"), first...)
		all := append(first, p.fillWith("m", 1500, "a")...)
		c := s.start(driver.Client{Kind: driver.Lite, Subscriptions: s.tags("a || b"), Stock: true, Slow: 3})
		s.awaitCommit(1501)

		c.seek(0)
		c.await(first...)
		s.crash()
		c.awaitReplay(all[1:], 0)
	})
}
