package interop

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/internal/decision"
	"github.com/tidemarkmq/tidemark/test/interop/driver"
)

const mixed = "Apache loses messages in any group whose members disagree, as the cases of incident 4 assert"

// wish is a consumer, and the topic and tag that it wants.
type wish struct {
	*client
	topic, tag string
}

// eachGetsItsOwn sends to all 4 queues for every wish, and waits for it all.
func (s *scene) eachGetsItsOwn(p *client, wishes ...wish) {
	s.Helper()
	var sent [][]string
	for _, w := range wishes {
		sent = append(sent, p.spread(w.topic, 4, w.tag, unique(w.tag)))
	}
	for i, w := range wishes {
		w.await(sent[i]...)
	}
}

// oneGetsHalf sends rounds to all 4 queues for every wish, until some consumer
// has got just half of each of 10 rounds in a row: the other two queues were
// dealt to a member that does not want them.
func (s *scene) oneGetsHalf(p *client, wishes ...wish) {
	s.Helper()
	rounds := make([][][]string, len(wishes))
	s.eventually(func() error {
		for i, w := range wishes {
			halves := 0
			for _, round := range rounds[i] {
				if halves++; w.took(round) != 2 {
					halves = 0
				}
				if halves == 10 {
					return nil
				}
			}
			rounds[i] = append(rounds[i], p.spread(w.topic, 4, w.tag, unique(w.tag)))
		}
		return unless(false, "nobody keeps getting half of its messages")
	})
}

func (s *scene) checkIncident4(p *client, wishes ...wish) {
	s.Helper()
	if s.likeApache {
		s.oneGetsHalf(p, wishes...)
		s.onRecord(decision.Merge, withWarning)
		return
	}
	for range 10 {
		s.eachGetsItsOwn(p, wishes...)
	}
	s.onRecord(decision.Merge, anyDecision)
}

func (s *scene) wantTag(tag string) wish {
	s.Helper()
	return wish{s.start(driver.Client{Subscriptions: s.tags(tag)}), s.topic, tag}
}

// Incident 4, by topic.
func TestTwoTopicsInOneGroup(t *testing.T) {
	eachPolicy(t, everyClient, func(s *scene) {
		var wishes []wish
		for _, topic := range []string{unique("topic"), s.topic} {
			s.putTopic(topic, 4, 6)
			wishes = append(wishes, wish{s.start(driver.Client{Subscriptions: []driver.Subscription{{Topic: topic}}}), topic, "any"})
		}
		s.checkIncident4(s.producer(), wishes...)
	})
}

// Incident 4, by tag.
func TestTwoTagsInOneGroup(t *testing.T) {
	eachPolicy(t, everyClient, func(s *scene) {
		s.createTopic(4)
		s.checkIncident4(s.producer(), s.wantTag("a"), s.wantTag("b"))
	})
}

// watchForRewind returns a check that nothing below a committed offset of queue 0
// has come since. Members that join later are given to the check.
func (in inbox) watchForRewind(committed int64) func(later ...*client) {
	before := len(in.heard())
	return func(later ...*client) {
		in[0].s.Helper()
		for _, m := range slices.Concat(in, later).heard()[before:] {
			if m.Queue == 0 && m.Offset < committed {
				in[0].s.Errorf("offset %d came again after %d was committed", m.Offset, committed)
			}
		}
	}
}

func TestTwoTagsInOneGroupAcrossARestart(t *testing.T) {
	each(t, everyClient, func(s *scene) {
		s.ownBroker("")
		s.createTopic(4)
		a, b := s.wantTag("a"), s.wantTag("b")
		p := s.producer()
		s.eachGetsItsOwn(p, a, b)
		s.awaitCommit(2)
		checkNotRewound := inbox{a.client, b.client}.watchForRewind(2)

		s.check(s.tidemark.Restart())
		s.eachGetsItsOwn(s.producer(), a, b)
		checkNotRewound()
	})
}

func TestLateListenerGetsItsBacklog(t *testing.T) {
	each(t, currentClients, func(s *scene) {
		s.tidemarkOnly(mixed)
		s.createTopic(1)
		p := s.producer()
		forB, forA := p.spread(s.topic, 1, "b", "b"), p.spread(s.topic, 1, "a", "a")
		s.wantTag("a").awaitOnly(forA...)
		s.awaitCommit(2)
		s.wantTag("b").awaitOnly(forB...)
	})
}

func TestRetriesReturnToTheirTeam(t *testing.T) {
	each(t, everyClient, func(s *scene) {
		s.tidemarkOnly(mixed)
		s.createTopic(4)
		p, wishes := s.producer(), []wish{s.wantTag("a"), s.wantTag("b")}
		// Each consumer's later retries lie behind the other's earlier ones.
		want := map[string][]string{}
		for _, round := range []string{"first", "second"} {
			for _, w := range wishes {
				for queue, body := range numbered(round+" "+w.tag, 0, 4) {
					m := s.message(body, driver.Fail, "2")
					m.Queue, m.Tag = queue, w.tag
					p.send(m)
					want[w.tag] = append(want[w.tag], body)
				}
			}
			for _, w := range wishes {
				w.awaitOnly(want[w.tag]...)
			}
		}
	})
}

// load calls send over and over, and keeps the bodies that it returns.
type load struct {
	stop func()

	mu    sync.Mutex
	acked []string
}

// startLoad's send gets 0, 1, 2... and returns nothing if it failed.
func (s *scene) startLoad(send func(i int) []string) *load {
	stopping, done := make(chan struct{}), make(chan struct{})
	l := &load{stop: sync.OnceFunc(func() {
		close(stopping)
		<-done
	})}
	s.Cleanup(l.stop)
	go func() {
		defer close(done)
		for i := 0; ; i++ {
			bodies := send(i)
			l.mu.Lock()
			l.acked = append(l.acked, bodies...)
			l.mu.Unlock()
			select {
			case <-stopping:
				return
			case <-time.After(20 * time.Millisecond):
			}
		}
	}()
	return l
}

func (l *load) sent() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.acked)
}

// awaitMore waits until the load has had n more messages acknowledged.
func (s *scene) awaitMore(l *load, n int) {
	s.Helper()
	goal := len(l.sent()) + n
	s.eventually(func() error {
		return unless(len(l.sent()) >= goal, "%d of %d sends are acknowledged", len(l.sent()), goal)
	})
}

// A deploy changes the filter from "a" to "a || b", one member at a time.
func TestRollingChangeOfFilter(t *testing.T) {
	each(t, everyClient, func(s *scene) {
		s.tidemarkOnly(mixed)
		s.createTopic(4)
		p := s.producer()
		members := inbox{s.wantTag("a").client, s.wantTag("a").client}
		members.await(p.spread(s.topic, 4, "a", "before")...)
		s.awaitCommit(1)
		checkNotRewound := members.watchForRewind(1)
		l := s.startLoad(func(i int) []string {
			tag := []string{"a", "b"}[i%2]
			body := numbered(tag, i, i+1)
			if _, err := p.trySend("sync", driver.Message{Topic: s.topic, Queue: i / 2 % 4, Tag: tag, Body: body[0]}); err != nil {
				s.Error(err)
			}
			return body
		})
		s.awaitMore(l, 40)

		var firstWantedB int
		for i, old := range members[:2] {
			members = append(members, s.wantTag("a || b").client)
			if i == 0 {
				firstWantedB = len(l.sent()) + 1 // one may be on its way
			}
			s.awaitMore(l, 80)
			old.stop()
			s.awaitMore(l, 80)
		}
		l.stop()

		var want []string
		for i, body := range l.sent() {
			if body[0] == 'a' || i >= firstWantedB {
				want = append(want, body)
			}
		}
		members.await(want...)
		checkNotRewound(members[2:]...)
	})
}
