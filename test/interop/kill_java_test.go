//go:build java

package interop

import (
	"testing"

	"github.com/tidemarkmq/tidemark/test/interop/driver"
)

func TestKillKeepsTheIndex(t *testing.T) {
	each(t, currentJava, func(s *scene) {
		s.ownBroker("")
		s.createTopic(1)
		p := s.producer()
		for _, body := range s.killDuring(func(body string) error {
			_, err := p.trySend("sync", driver.Message{Topic: s.topic, Body: body, Keys: body})
			return err
		}) {
			// A send that the kill cut off is repeated, and may be there twice.
			if found, err := p.lookup("key", body); len(found) == 0 || found[0] != body {
				s.Errorf("the key %s finds %q: %v", body, found, err)
			}
		}
	})
}

func TestKillKeepsRecalls(t *testing.T) {
	s := newScene(t, java55)
	s.ownBroker("")
	s.createTopic(1)
	p := s.producer()
	s.check(p.recall(p.send(s.message("recalled before", "TIMER_DELAY_SEC", "25"))))
	pending := p.send(s.message("recalled after", "TIMER_DELAY_SEC", "25"))
	p.send(s.message("kept", "TIMER_DELAY_SEC", "26"))
	s.crash()
	s.eventually(func() error { return p.recall(pending) })
	s.start(driver.Client{}).awaitOnly("kept")
}
