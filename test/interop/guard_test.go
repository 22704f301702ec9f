package interop

import (
	"testing"

	"github.com/tidemarkmq/tidemark/internal/decision"
	"github.com/tidemarkmq/tidemark/test/interop/driver"
)

// awaitReplay waits until the bodies from index from on have come a second
// time, and checks that the earlier ones have not.
func (c *client) awaitReplay(bodies []string, from int) {
	c.s.Helper()
	c.s.eventually(func() error {
		counts := c.counts()
		for _, body := range bodies[from:] {
			if counts[body] < 2 {
				return unless(false, "%s has not come again", body)
			}
		}
		return nil
	})
	counts := c.counts()
	for _, body := range bodies[:from] {
		if counts[body] != 1 {
			c.s.Fatalf("%s came %d times", body, counts[body])
		}
	}
}

func TestResetOfARunningConsumer(t *testing.T) {
	t.Parallel()
	for _, kind := range []driver.Kind{driver.Push, driver.Lite} {
		t.Run(string(kind), func(t *testing.T) {
			each(t, everyClient, func(s *scene) {
				s.createTopic(1)
				p := s.producer()
				all := p.fill("m", 100)
				c := s.start(driver.Client{Kind: kind})
				s.awaitCommit(100)

				s.reset(20)
				c.awaitReplay(all, 20)
				s.onRecord(decision.Reset, s.movedTo(0, 20))
				c.await(p.fill("after", 1)...)
				s.awaitCommit(101)
			})
		})
	}
}

func TestResetOfAStoppedGroupByTime(t *testing.T) {
	each(t, currentClients, func(s *scene) {
		s.createTopic(1)
		p := s.producer()
		p.fill("early", 5)
		to, late := nextSecond(), p.fill("late", 5)
		c := s.start(driver.Client{})
		s.awaitCommit(10)
		c.stop()

		s.tell(reqResetOffsets, fields{"topic": s.topic, "group": s.group, "timestamp": to.UnixMilli(), "isForce": true}, nil)
		s.start(driver.Client{}).awaitOnly(late...)
	})
}

func TestTopicIsRecreatedUnderAConsumer(t *testing.T) {
	each(t, everyClient, func(s *scene) {
		s.createTopic(1)
		var consumer driver.Client
		if *apache {
			// There a pull that meets the new topic while it is still short is sent
			// back to 0, by luck. This consumer has none.
			consumer.NameServer = s.proxy(func(f *frame) bool { return !f.isResponse() || f.Code != resOffsetMoved })
		}
		p, c := s.producer(), s.start(consumer)
		old := p.fill("old", 100)
		s.awaitCommit(100)

		s.deleteTopic()
		s.createTopic(1)
		want := p.fill("new", 120)
		if *apache {
			want = want[100:] // the consumer reads on from its offset in the old topic
		}
		c.awaitOnly(append(old, want...)...)
	})
}
