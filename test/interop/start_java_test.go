//go:build java

package interop

import (
	"sync/atomic"
	"testing"

	"github.com/tidemarkmq/tidemark/test/interop/driver"
)

// The Go client refuses to start on a topic that does not exist.
func TestConsumerStartsBeforeItsTopic(t *testing.T) {
	each(t, everyJava, func(s *scene) {
		c := s.start(driver.Client{From: "last"})
		s.producer().send(s.message("first"))
		c.awaitOnly("first")
	})
}

func TestPlainPullIsToldOfItsStart(t *testing.T) {
	eachPolicy(t, currentJava, func(s *scene) {
		s.createTopic(1)
		p, c := s.producer(), s.start(driver.Client{Kind: driver.Pull, Stock: true})
		c.offset()
		p.fill("m", 3)
		if got := c.offset(); got != 0 {
			s.Errorf("after the first sends the client is told %d, not 0", got)
		}
	})
}

// Java's start returns as usual when its heartbeat fails.
func TestSentAfterAStartWhoseHeartbeatIsLost(t *testing.T) {
	each(t, currentJava, func(s *scene) {
		s.createTopic(1)
		p := s.producer()
		want := p.history(5)
		if !*apache {
			want = nil
		}
		var heard atomic.Bool
		c := s.start(driver.Client{From: "last", Stock: true, NameServer: s.proxy(func(f *frame) bool { return f.Code != reqHeartbeat || heard.Load() })})
		want = append(want, p.fill("new", 3)...)
		heard.Store(true)
		c.awaitOnly(want...)
	})
}
