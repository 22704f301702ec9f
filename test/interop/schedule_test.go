package interop

import (
	"fmt"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/test/interop/driver"
)

func (c *client) awaitNotBefore(body string, due time.Time) {
	c.s.Helper()
	if early := due.UnixMilli() - c.deliveries(body)[0].At; early > 0 {
		c.s.Errorf("%s came %d ms early", body, early)
	}
}

func TestScheduledMessages(t *testing.T) {
	each(t, currentClients, func(s *scene) {
		s.createTopic(1)
		p, c := s.producer(), s.start(driver.Client{})
		p.send(s.message("past", "TIMER_DELIVER_MS", "1000"))
		p.send(s.message("tomorrow", "TIMER_DELAY_SEC", "86400"))
		c.await("past")

		due := time.Now().Add(5 * time.Second)
		p.send(s.message("level", "DELAY", "2"))
		p.send(s.message("seconds", "TIMER_DELAY_SEC", "5"))
		p.send(s.message("millis", "TIMER_DELAY_MS", "5000"))
		p.send(s.message("clock", "TIMER_DELIVER_MS", fmt.Sprint(due.UnixMilli())))
		c.awaitOnly("past", "level", "seconds", "millis", "clock")

		c.awaitNotBefore("level", due)
		if *apache {
			due = due.Add(-time.Second) // it rounds timers down
		}
		for _, body := range []string{"seconds", "millis", "clock"} {
			c.awaitNotBefore(body, due)
		}
	})
}

func TestLongDelays(t *testing.T) {
	each(t, currentClients, func(s *scene) {
		s.createTopic(1)
		p := s.producer()
		inDays := func(days int) error {
			_, err := p.trySend("sync", s.message("later", "TIMER_DELAY_SEC", fmt.Sprint(days*86400)))
			return err
		}
		if *apache {
			s.refused(inDays(30), resIllegal, "")
		} else {
			s.check(inDays(30))
		}
		s.refused(inDays(3650), resIllegal, "delay")
	})
}

func TestConfiguredDelayLevels(t *testing.T) {
	s := newScene(t, golang)
	s.ownBroker("[messages]\ndelay_levels = \"3s 4s\"\n")
	s.createTopic(1)
	p, c, now := s.producer(), s.start(driver.Client{}), time.Now()
	p.send(s.message("first", "DELAY", "1"))
	p.send(s.message("beyond the last", "DELAY", "18"))
	c.awaitNotBefore("first", now.Add(3*time.Second))
	c.awaitNotBefore("beyond the last", now.Add(4*time.Second))
}

func TestTimerOutlivesRetention(t *testing.T) {
	s := newScene(t, golang)
	s.ownBroker(shortRetention)
	s.createTopic(1)
	p, c, due := s.producer(), s.start(driver.Client{}), time.Now().Add(30*time.Second)
	p.send(s.message("timed", "TIMER_DELIVER_MS", fmt.Sprint(due.UnixMilli())))
	p.send(s.message("plain"))
	s.awaitExpiry(1)
	if time.Now().After(due) {
		s.Fatal("retention came after the timer, so the case proves nothing")
	}
	c.awaitNotBefore("timed", due)
}
