package replication

import (
	"fmt"
	"strings"
	"time"

	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/remoting"
	"github.com/tidemarkmq/tidemark/test/harness"
	"github.com/tidemarkmq/tidemark/test/interop/driver"
)

// event ends a leader's term. It may leave that node down.
type event struct {
	name   string
	befall func(s *scene, leader *harness.Node)
}

var kill = event{"kill", func(_ *scene, leader *harness.Node) { leader.Kill() }}

// endure puts the working clients through an event, and checks every promise.
func (s *scene) endure(e event) {
	s.awaitFlow()
	var marks []mark
	for _, a := range s.apps {
		for _, group := range a.groups {
			marks = append(marks, a.mark(group))
		}
	}
	s.Logf("now: %s", e.name)
	e.befall(s, s.leader())

	for _, m := range marks {
		m.checkPositions()
	}
	s.awaitFlow()
	for _, m := range marks {
		m.checkDeliveries()
	}
	for _, a := range s.apps {
		a.checkOrder()
		a.checkLookUp(func(r receipt) string { return r.ID })
	}
	// The other kind of id holds an address, which without a balancer is the old leader's own.
	s.check(s.set.Start())
	for _, a := range s.apps {
		a.checkLookUp(func(r receipt) string { return r.OffsetID })
	}
}

// mark is how far a group had come before an event.
type mark struct {
	*app
	group     string
	committed [queues]int64
	heard     int
}

// mark waits until the group has committed something on every queue.
func (a *app) mark(group string) mark {
	m := mark{app: a, group: group}
	a.await(func() error {
		m.committed = a.positions(group)
		for queue, offset := range m.committed {
			if offset <= 0 {
				return fmt.Errorf("%s has committed nothing on queue %d", group, queue)
			}
		}
		return nil
	})
	// Routine commits reach the log a moment later. A request for locks, even for none, is answered only after that.
	noLocks := harness.Must(remoting.Marshal(remoting.LockRequest{Group: group, ClientID: "test"}))(a.scene)
	a.ask(func(conn *client.Conn) error {
		_, err := conn.Do(a.Context(), remoting.LockQueues, noLocks)
		return err
	})
	m.heard = len(a.Heard(group))
	return m
}

func (a *app) positions(group string) (offsets [queues]int64) {
	a.Helper()
	for queue := range offsets {
		a.ask(func(conn *client.Conn) (err error) {
			offsets[queue], err = conn.Offset(a.Context(), remoting.QueryConsumerOffset, a.topic, queue,
				remoting.String("consumerGroup", group), remoting.Bool("setZeroIfNotFound", false))
			return err
		})
	}
	return offsets
}

// checkPositions asks what a member that started now would be told.
func (m mark) checkPositions() {
	for queue, offset := range m.positions(m.group) {
		if offset < m.committed[queue] {
			m.Errorf("%s had committed %d on queue %d, and is now at %d", m.group, m.committed[queue], queue, offset)
		}
	}
}

func (m mark) checkDeliveries() {
	for _, got := range m.Heard(m.group)[m.heard:] {
		if got.Offset < m.committed[got.Queue] {
			m.Fatalf("%s had committed %d on queue %d, and was handed %d again", m.group, m.committed[got.Queue], got.Queue, got.Offset)
		}
	}
}

// checkOrder checks that queues hold messages in the order of their sends, and that orderly groups pass over none.
func (a *app) checkOrder() {
	var next [queues]int64
	for _, r := range a.awaitSends(time.Time{}) {
		if r.Offset < next[r.Queue] {
			a.Fatalf("%s: %s got offset %d of queue %d, after %d was given out", a.client, r.Body, r.Offset, r.Queue, next[r.Queue]-1)
		}
		next[r.Queue] = r.Offset + 1
	}
	for _, group := range a.groups {
		if !strings.HasSuffix(group, string(driver.Orderly)) {
			continue
		}
		clear(next[:])
		for _, m := range a.Heard(group) {
			if m.Offset > next[m.Queue] {
				a.Fatalf("%s was handed offset %d of queue %d before %d", group, m.Offset, m.Queue, next[m.Queue])
			}
			next[m.Queue] = max(next[m.Queue], m.Offset+1)
		}
	}
}

// checkLookUp finds the very first message by an id. The Go client has no call for that.
func (a *app) checkLookUp(id func(receipt) string) {
	if a.client == golang {
		return
	}
	r := a.awaitSends(time.Time{})[0]
	a.await(func() error {
		reply, err := a.Call(driver.Request{Op: "lookup", Name: producer, Mode: "id", Topic: a.topic, Value: id(r)})
		if err == nil && reply.Messages[0].Body != r.Body {
			a.Fatalf("%s: the id of %s finds %s", a.client, r.Body, reply.Messages[0].Body)
		}
		return err
	})
}
