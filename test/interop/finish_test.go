package interop

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidemarkmq/tidemark/test/interop/driver"
)

// What the broker has acknowledged must finish, whatever it would say to a new send.

const briefDelays = "[messages]\ndelay_levels = [\"100ms\"]\n"

// lowerDisk restarts the broker with a floor that no disk is above.
func (s *scene) lowerDisk(toml string) {
	s.Helper()
	s.tidemark.TOML = toml + "\n[storage]\nmin_free = \"1000000GiB\"\n"
	s.check(s.tidemark.Restart())
	if reply := s.ask(s.address, reqSend, sendFields(s.topic, ""), []byte("new")); !strings.Contains(reply.Remark, "the disk is nearly full") {
		s.Fatalf("a new send got code %d: %s", reply.Code, reply.Remark)
	}
}

// sendFailing sends n messages that a listener fails once.
func (s *scene) sendFailing(n int) []string {
	s.Helper()
	bodies := numbered("flaky", 0, n)
	for _, body := range bodies {
		s.tell(reqSend, sendFields(s.topic, driver.Fail+"\x011\x02"), []byte(body))
	}
	return bodies
}

// awaitRetries waits until each of bodies has been taken from the retry topic, and so not just from the client's memory.
func (c *client) awaitRetries(bodies ...string) {
	c.s.Helper()
	c.s.eventually(func() error {
		retried := map[string]bool{}
		for _, m := range c.heard() {
			retried[m.Body] = retried[m.Body] || !m.Failed && m.Properties["REAL_TOPIC"] == "%RETRY%"+c.s.group
		}
		missing := slices.DeleteFunc(slices.Clone(bodies), func(body string) bool { return retried[body] })
		return unless(len(missing) == 0, "%d of %d retries have not come", len(missing), len(bodies))
	})
}

func TestRetriesOnALowDisk(t *testing.T) {
	each(t, currentClients, func(s *scene) {
		s.ownBroker(briefDelays)
		s.createTopic(1)
		bodies := s.sendFailing(100)
		s.lowerDisk(briefDelays)
		s.start(driver.Client{}).awaitRetries(bodies...)
		if health, err := s.tidemark.Get("/healthz"); err != nil || !strings.Contains(string(health), "sends are refused") {
			s.Errorf("/healthz says %q, %v", health, err)
		}
	})
}

func TestRetriesToAClosedTopic(t *testing.T) {
	each(t, currentClients, func(s *scene) {
		s.ownBroker(briefDelays)
		s.createTopic(1)
		s.putTopic("%RETRY%"+s.group, 1, 4)
		bodies := s.sendFailing(3)
		s.start(driver.Client{}).awaitRetries(bodies...)
	})
}

// With no queue for a retry or a dead letter, the broker can only refuse.
func TestARefusedSendBackLosesNothing(t *testing.T) {
	each(t, currentClients, func(s *scene) {
		s.ownBroker(briefDelays)
		s.createTopic(1)
		s.putTopic("%RETRY%"+s.group, 0, 6)
		s.putTopic("%DLQ%"+s.group, 0, 6)
		bodies := s.sendFailing(1)
		s.start(driver.Client{}).await(bodies...) // the client has kept it, and tried again
		if log := s.tidemark.Log(); !strings.Contains(log, "was not taken back") {
			s.Errorf("the log does not tell of it:\n%s", log)
		}
		s.putTopic("%RETRY%"+s.group, 1, 6)
		s.awaitCommit(1)
	})
}

func TestACommitWaitsForARefusedSendBack(t *testing.T) {
	s := newScene(t, golang)
	s.ownBroker(briefDelays)
	s.createTopic(1)
	retries := "%RETRY%" + s.group
	s.putTopic(retries, 0, 6)
	s.putTopic("%DLQ%"+s.group, 0, 6)
	sent := s.tell(reqSend, sendFields(s.topic, ""), []byte("x"))
	const reqCommit = 15
	commit := func(offset int) *frame {
		return s.ask(s.address, reqCommit, fields{"consumerGroup": s.group, "topic": s.topic, "queueId": 0, "commitOffset": offset}, nil)
	}
	commit(0)

	back := fields{"group": s.group, "offset": s.handleOf(driver.Message{OffsetID: sent.Fields["msgId"]}), "delayLevel": 0}
	if s.ask(s.address, reqSendBack, back, nil).Code == resOK || commit(1).Code == resOK {
		t.Fatal("the send-back, or the commit past it, has succeeded")
	}
	s.awaitCommit(0)
	s.putTopic(retries, 1, 6)
	commit(1)
	s.awaitCommit(1)
	s.eventually(func() error {
		return unless(s.tell(reqMaxOffset, fields{"topic": retries, "queueId": 0}, nil).Fields["offset"] == "1", "there is no retry")
	})
}

func TestFullPropertiesAreRetriedAndThenADeadLetter(t *testing.T) {
	each(t, currentClients, func(s *scene) {
		s.ownBroker(briefDelays)
		s.topic += strings.Repeat("t", 127-len(s.topic)) // so that there is no room to name it in RETRY_TOPIC
		s.createTopic(1)
		properties := driver.Fail + "\x01" + forever + "\x02own\x01"
		s.tell(reqSend, sendFields(s.topic, properties+strings.Repeat("v", 32_640-len(properties))), []byte("poison"))
		c := s.start(driver.Client{MaxRetries: 1})
		s.awaitDeadLetters("poison")
		s.awaitCommit(1)
		if got := c.attempts("poison"); !slices.Equal(got, []int{0, 1}) {
			s.Errorf("it came with the retry counts %v", got)
		}
		for _, m := range c.heard() {
			if m.Topic != s.topic {
				s.Errorf("attempt %d came from the topic %s", m.Retries, m.Topic)
			}
		}
	})
}

func TestCommitsOnALowDisk(t *testing.T) {
	each(t, currentClients, func(s *scene) {
		s.ownBroker("[transactions]\nfirst_check = \"1h\"\n")
		s.createTopic(1)
		gone, bodies := s.transactional("unknown"), numbered("half", 0, 5)
		for _, body := range bodies {
			gone.sendAs("unknown", s.message(body))
		}
		gone.stop()
		s.lowerDisk("[transactions]\nfirst_check = \"100ms\"\ncheck_interval = \"3s\"\nmax_checks = 3\n")
		if _, err := s.transactional("commit").trySend("commit", s.message("so that it knows the broker")); err == nil {
			s.Fatal("a new half message was taken")
		}
		s.start(driver.Client{Group: unique("group")}).awaitOnly(bodies...)
	})
}

func TestAMessageThatIsSentOnArrives(t *testing.T) {
	each(t, currentClients, func(s *scene) {
		s.tidemarkOnly("Apache parks it again")
		s.createTopic(1)
		next := unique("topic")
		s.putTopic(next, 1, 6)
		c, p := s.start(driver.Client{}), s.producer()
		s.start(driver.Client{Kind: driver.Transactional, Group: unique("group")}).sendAs("commit", s.message("committed"))
		p.send(s.message("level", "DELAY", "1"))
		p.send(s.message("timer", "TIMER_DELAY_SEC", "1"))
		c.await("committed", "level", "timer")
		for i, body := range []string{"committed", "level", "timer"} {
			p.send(driver.Message{Topic: next, Body: body, Properties: c.deliveries(body)[0].Properties})
			if end := s.tell(reqMaxOffset, fields{"topic": next, "queueId": 0}, nil).Fields["offset"]; end != strconv.Itoa(i+1) {
				s.Fatalf("%s is parked again", body)
			}
		}
	})
}
