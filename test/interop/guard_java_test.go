//go:build java

package interop

import (
	"sync/atomic"
	"testing"

	"github.com/tidemarkmq/tidemark/internal/decision"
	"github.com/tidemarkmq/tidemark/test/harness"
	"github.com/tidemarkmq/tidemark/test/interop/driver"
)

// Incident 3: an orderly 4.7.1 consumer asks for its offset again once it holds
// the lock. If that answer is lost it pulls at -1.
func TestLostOffsetQuery(t *testing.T) {
	eachPolicy(t, []string{java47}, func(s *scene) {
		s.createTopic(1)
		p := s.producer()
		done := p.fill("done", 80)
		first := s.start(driver.Client{Kind: driver.Orderly})
		s.awaitCommit(80)
		first.stop()
		rest := p.fill("rest", 20)

		var queries int
		var pulledBelowZero atomic.Bool
		c := s.start(driver.Client{Kind: driver.Orderly, Brisk: true, NameServer: s.proxy(func(f *frame) bool {
			if f.Fields["topic"] != s.topic {
				return true
			}
			if f.Code == reqPull && f.Fields["queueOffset"] == "-1" {
				pulledBelowZero.Store(true)
			}
			if f.Code == reqQueryOffset {
				queries++
				return queries != 2
			}
			return true
		})})

		if s.likeApache {
			c.awaitOnly(append(done, rest...)...)
			s.onRecord(decision.Correct, withWarning)
		} else {
			c.awaitOnly(rest...)
			s.onRecord(decision.Correct, s.movedTo(0, 80))
		}
		if !pulledBelowZero.Load() {
			s.Error("the client never pulled at -1, so the case proves nothing")
		}
		s.awaitCommit(100)
	})
}

func TestLitePullSeeks(t *testing.T) {
	each(t, everyJava, func(s *scene) {
		s.createTopic(1)
		p := s.producer()
		all := p.fill("m", 100)
		c := s.start(driver.Client{Kind: driver.Lite})
		s.awaitCommit(100)

		harness.Must(c.call(driver.Request{Op: "seek", Topic: s.topic, Offset: 20}))(s)
		c.awaitReplay(all, 20)
		c.await(p.fill("after", 1)...)
		s.awaitCommit(101)
	})
}
