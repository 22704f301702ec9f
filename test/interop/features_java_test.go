//go:build java

package interop

import (
	"slices"
	"sync/atomic"
	"testing"

	"github.com/tidemarkmq/tidemark/test/interop/driver"
)

// lookup returns the sorted bodies that a look-up finds.
func (c *client) lookup(by, value string) ([]string, error) {
	reply, err := c.call(driver.Request{Op: "lookup", Mode: by, Topic: c.s.topic, Value: value})
	var bodies []string
	for _, m := range reply.Messages {
		bodies = append(bodies, m.Body)
	}
	slices.Sort(bodies)
	return bodies, err
}

// awaitLookup waits, because Apache builds its index behind the send.
func (c *client) awaitLookup(by, value string, want ...string) {
	c.s.Helper()
	c.s.eventually(func() error {
		got, err := c.lookup(by, value)
		return unless(slices.Equal(got, want), "by %s %s: want %q, got %q, %v", by, value, want, got, err)
	})
}

func (c *client) sendKeyed(body, keys string) driver.Message {
	c.s.Helper()
	return c.send(driver.Message{Topic: c.s.topic, Body: body, Keys: keys})
}

func TestLookups(t *testing.T) {
	each(t, currentJava, func(s *scene) {
		s.createTopic(1)
		p := s.producer()
		one := p.sendKeyed("one", "order-1 shared")
		p.sendKeyed("two", "order-2 shared")
		p.awaitLookup("key", "shared", "one", "two")
		p.awaitLookup("key", "order-1", "one")
		p.awaitLookup("unique", one.ID, "one")
		p.awaitLookup("id", one.OffsetID, "one")
		if got, err := p.lookup("key", "order-3"); err == nil {
			s.Errorf("a key that nobody sent found %q", got)
		}
	})
}

func TestLookupsEndWithRetention(t *testing.T) {
	each(t, currentJava, func(s *scene) {
		s.ownBroker(shortRetention)
		s.createTopic(1)
		old := s.producer().sendKeyed("old", "key")
		s.awaitExpiry(1)
		s.keepFromNowOn()
		p := s.producer()
		p.sendKeyed("new", "key")
		p.awaitLookup("key", "key", "new")
		if got, err := p.lookup("id", old.OffsetID); err == nil {
			s.Errorf("the expired message's id found %q", got)
		}
	})
}

func (c *client) recall(sent driver.Message) error {
	_, err := c.call(driver.Request{Op: "recall", Topic: c.s.topic, Value: sent.RecallHandle})
	return err
}

func TestRecall(t *testing.T) {
	s := newScene(t, java55)
	s.createTopic(1)
	p, c := s.producer(), s.start(driver.Client{})
	s.check(p.recall(p.send(s.message("recalled", "TIMER_DELAY_SEC", "10"))))
	kept := p.send(s.message("kept", "TIMER_DELAY_SEC", "12"))
	p.send(s.message("marker", "TIMER_DELAY_SEC", "14"))
	c.awaitOnly("kept", "marker")
	s.refused(p.recall(kept), resBadOperation, "")
}

func TestBroadcastSwitchedOff(t *testing.T) {
	each(t, currentJava, func(s *scene) {
		s.createTopic(1)
		sent := s.producer().fill("m", 1)
		s.putGroup(fields{"consumeBroadcastEnable": false})
		var refused atomic.Bool
		c := s.start(driver.Client{Broadcast: true, NameServer: s.proxy(func(f *frame) bool {
			if f.isResponse() && f.Code == resNoPermission {
				refused.Store(true)
			}
			return true
		})})
		s.eventually(func() error { return unless(refused.Load(), "no pull was refused") })
		c.awaitOnly()
		s.putGroup(nil)
		c.awaitOnly(sent...)
	})
}

// Go's client does not ask the broker to check a filter.
func TestWrongFilterStopsTheStart(t *testing.T) {
	each(t, currentJava, func(s *scene) {
		s.createTopic(1)
		_, err := s.try(driver.Client{Subscriptions: s.sql("amount >")})
		s.refused(err, resBadFilter, "filter")
	})
}
