package interop

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidemarkmq/tidemark/internal/decision"
	"github.com/tidemarkmq/tidemark/test/interop/driver"
)

// fillWith is fill, for messages with a tag and properties.
func (c *client) fillWith(label string, n int, tag string, properties ...string) []string {
	c.s.Helper()
	bodies := numbered(label, 0, n)
	for chunk := range slices.Chunk(bodies, 500) {
		var batch []driver.Message
		for _, body := range chunk {
			m := c.s.message(body, properties...)
			m.Queue, m.Tag = 0, tag
			batch = append(batch, m)
		}
		c.sendAs("batch", batch...)
	}
	return bodies
}

// release runs one release of an application, until it has consumed just these bodies and committed the queue's end.
func (s *scene) release(subscriptions []driver.Subscription, bodies ...string) {
	s.Helper()
	var c *client
	s.eventually(func() (err error) { // Java gives up its start if the check of an SQL filter takes 3 s
		c, err = s.try(driver.Client{Subscriptions: subscriptions, Stock: true})
		return err
	})
	c.await(bodies...)
	s.awaitCommit(s.offset(reqMaxOffset, fields{}))
	c.awaitOnly(bodies...)
	c.stop()
}

func TestEditingAFilterRepeatsNothing(t *testing.T) {
	eachPolicy(t, currentClients, func(s *scene) {
		s.createTopic(1)
		p := s.producer()
		s.release(s.tags("*"), p.fillWith("first", 10, "", "n", "2")...)
		s.release(s.sql("n > 0"), p.fillWith("second", 2000, "", "n", "2")...)
		s.release(s.sql("n > 1"), p.fillWith("third", 1, "", "n", "2")...)
	})
}

func TestAReturningFilterGetsWhatNobodyWasGiven(t *testing.T) {
	t.Parallel()
	for _, leftOut := range []int{0, 7} {
		t.Run(fmt.Sprint(leftOut, " left out"), func(t *testing.T) {
			each(t, currentClients, func(s *scene) {
				s.createTopic(1)
				p := s.producer()
				s.release(s.sql("n > 0"), p.fillWith("first", 10, "", "n", "2")...)
				owed := p.fillWith("left out", leftOut, "", "n", "1")
				s.release(s.sql("n > 1"), p.fillWith("second", 50, "", "n", "2")...)
				if *apache {
					owed = nil // it has one offset for all filters
				}
				s.release(s.sql("n > 0"), append(owed, p.fillWith("third", 1, "", "n", "2")...)...)
				if leftOut == 0 {
					return
				}
				s.onRecord(decision.Merge, func(d decision.Decision) bool {
					var facts struct {
						Messages int
						Exact    bool
					}
					return json.Unmarshal(d.Facts, &facts) == nil && facts.Exact && facts.Messages == leftOut &&
						strings.Contains(d.Reason, fmt.Sprintf(" %d ", leftOut))
				})
			})
		})
	}
}

// The old release is kept 10 s behind until the next has joined: longer than a hand-over between concurrent consumers waits.
func TestOrderlyReleasesNeverShareAQueue(t *testing.T) {
	each(t, currentClients, func(s *scene) {
		s.tidemarkOnly(mixed)
		s.createTopic(1)
		p := s.producer()
		old := s.start(driver.Client{Kind: driver.Orderly, Subscriptions: s.tags("a"), Stock: true, Slow: 50})
		sent := 0
		backlog := s.startLoad(func(int) []string {
			if sent-len(old.heard()) >= 200 {
				return nil
			}
			var batch []driver.Message
			bodies := numbered("backlog", sent, sent+50)
			for _, body := range bodies {
				batch = append(batch, driver.Message{Topic: s.topic, Tag: "a", Body: body})
			}
			if _, err := p.trySend("batch", batch...); err != nil {
				s.Error(err)
			}
			sent += len(bodies)
			return bodies
		})
		old.await("backlog-020")
		next := s.start(driver.Client{Kind: driver.Orderly, Subscriptions: s.tags("a || b"), Stock: true, Slow: 50})
		s.onRecord(decision.Merge, anyDecision)
		backlog.stop()
		all := slices.Concat(backlog.sent(), p.fillWith("later b", 5, "b"), p.fillWith("later a", 5, "a"))
		inbox{old, next}.await(all...)

		heard := inbox{old, next}.heard()
		slices.SortStableFunc(heard, func(a, b driver.Message) int { return cmp.Compare(a.At, b.At) })
		for i, m := range heard {
			if m.Offset != int64(i) {
				s.Fatalf("delivery %d was of offset %d", i, m.Offset)
			}
			if i > 0 && m.At < heard[i-1].Until {
				s.Fatalf("offset %d came while the one before it was being handled", m.Offset)
			}
		}
	})
}
