package interop

import (
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/internal/decision"
	"github.com/tidemarkmq/tidemark/test/harness"
	"github.com/tidemarkmq/tidemark/test/interop/driver"
)

// headStart is how long before it first hears of a pull consumer the broker takes it to have subscribed.
const headStart = 3 * time.Second

// history is fill, and returns once the messages are too old to be meant for a consumer that starts now.
func (c *client) history(n int) []string {
	c.s.Helper()
	bodies := c.fill("old", n)
	time.Sleep(headStart)
	nextSecond()
	return bodies
}

// A lite pull consumer asks where the queue ends only some time after start has returned.
func TestSentRightAfterAPullingGroupStarts(t *testing.T) {
	each(t, currentClients, func(s *scene) {
		if s.client == golang {
			s.tidemarkOnly("on Apache, this client's question races with the sends")
		}
		s.createTopic(1)
		p := s.producer()
		c := s.start(driver.Client{Kind: driver.Lite, From: "last", Stock: true})
		c.awaitOnly(p.fill("new", 3)...)
		s.awaitCommit(3)
	})
}

// pausePlugins stops the broker's plugins until the function that it returns is called.
func (s *scene) pausePlugins() (resume func()) {
	s.Helper()
	plugins := harness.Must(s.tidemark.Pids())(s)[1:]
	if len(plugins) == 0 {
		s.Fatal("the broker has no plugin to pause")
	}
	for _, pid := range plugins {
		s.check(syscall.Kill(pid, syscall.SIGSTOP))
	}
	return func() {
		for _, pid := range plugins {
			_ = syscall.Kill(pid, syscall.SIGCONT) // the broker may have replaced it
		}
	}
}

// startUnderPausedPlugins lets the plugins go on only once the client has made up its mind, and pulls.
func (s *scene) startUnderPausedPlugins(c driver.Client) *client {
	s.Helper()
	var pulled atomic.Bool
	c.NameServer = s.proxy(func(f *frame) bool {
		if (f.Code == reqPull || f.Code == reqLitePull) && f.Fields["topic"] == s.topic {
			pulled.Store(true)
		}
		return true
	})
	defer s.pausePlugins()()
	started := s.start(c)
	s.eventually(func() error { return unless(pulled.Load(), "the client has not pulled") })
	return started
}

func TestFromFirstUnderAPausedPlugin(t *testing.T) {
	each(t, currentClients, func(s *scene) {
		s.ownBroker("")
		s.createTopic(1)
		backlog := s.producer().history(10)
		s.startUnderPausedPlugins(driver.Client{Kind: driver.Lite, From: "first", Stock: true}).awaitOnly(backlog...)
		s.onRecord(decision.Start, s.movedTo(0, 0))
	})
}

func TestFromTimestampUnderAPausedPlugin(t *testing.T) {
	each(t, currentClients, func(s *scene) {
		s.ownBroker("")
		s.createTopic(1)
		p := s.producer()
		p.fill("early", 5)
		from, backlog := nextSecond(), p.history(5)
		s.startUnderPausedPlugins(driver.Client{From: "timestamp", Timestamp: from.Unix(), Stock: true}).awaitOnly(backlog...)
		s.onRecord(decision.Start, s.movedTo(0, 5))
	})
}
