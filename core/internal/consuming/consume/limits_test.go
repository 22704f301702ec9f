package consume

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/consuming/groups"
	"github.com/tidemarkmq/tidemark/internal/decision"
	"github.com/tidemarkmq/tidemark/internal/message"
	"github.com/tidemarkmq/tidemark/pluginapi"
)

// Limit: Consumer groups that one connection uses
func TestGroupsThatAConnectionHasLeftMakeRoom(t *testing.T) {
	r := newRig(t, 1, nil)
	m := r.connect("back")
	r.must(m.Unregister("back", "client"))
	m.beat(pluginapi.FromFirst, "*")
	for i := range 5000 {
		r.must(m.Unregister(fmt.Sprint("left-", i), "client"))
	}
	for i := range 4096 - 1 {
		_, err := m.Members(fmt.Sprint("used-", i))
		r.must(err)
	}
	if _, err := m.Members("more"); !errors.Is(err, groups.ErrLimit) {
		t.Errorf("past the limit: %v", err)
	}
	if members, err := m.Members("back"); len(members) != 1 || err != nil {
		t.Errorf("the group that it came back to has %v, %v", members, err)
	}
	if r.sweep(); len(r.Links("left-4999")) > 0 {
		t.Error("a group that it left still has the connection")
	}
}

// Limit: The time that a pull waits
// Limit: The time that a receive waits
func TestNoRequestWaitsForOverAMinute(t *testing.T) {
	for name, begin := range map[string]func(*rig) *bool{
		"pull": func(r *rig) *bool {
			m := r.reader("*")
			request := m.request(0, -1)
			request.Wait = time.Hour
			return &m.begin(request).ended
		},
		"receive": func(r *rig) *bool {
			c := r.started("*")
			return &c.ask(time.Hour).ended
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, 1, nil)
			ended := begin(r)
			began := time.Now()
			for !*ended {
				(<-r.tasks)()
			}
			if waited := time.Since(began); waited.Round(time.Second) != time.Minute {
				t.Errorf("a %s waited %v", name, waited)
			}
		})
	}
}

// Limit: One answer
func TestAnAnswerIsCutAtItsLimits(t *testing.T) {
	r := newRig(t, 1, nil)
	c := r.started("*")
	c.Max = 1 << 20
	want := func(counts ...int) {
		t.Helper()
		for _, count := range counts {
			if b := c.answer(c.ask(0)); len(b.leases) != count || b.err != nil {
				t.Fatalf("got %d messages and %v, want %d", len(b.leases), b.err, count)
			}
		}
	}
	r.send(1025, "a", 1)
	want(1024, 1)
	r.send(5, "a", 1<<20-200) // with room for the rest of each record
	want(4, 1)
}

// Limit: The time that a gRPC push consumer holds a message
func TestAHeldMessageComesAgainAfterThreeHours(t *testing.T) {
	r := newRig(t, 1, nil)
	holder := r.started("*")
	holder.Invisible = 0
	r.put("T", 0, "a")
	holder.want("a")
	for range 3*60 - 1 {
		r.pass(time.Minute)
		holder.want()
	}
	r.pass(time.Minute + time.Second)
	if again := holder.want("a"); again.leases[0].Attempt != 2 {
		t.Errorf("got %+v", again.leases)
	}
}

// Limit: Data read to count the messages that a returning filter will get
func TestACounterStopsAtItsLimits(t *testing.T) {
	r := newRig(t, 1, nil)
	r.send(65, "a", 1<<20-200)
	all, queue := decision.Range{To: 65}, r.Store.Queue("T", 0)
	synctest.Test(t, func(t *testing.T) {
		if unread := NewCounter().Scan(queue, all, nil, func(int64, message.Properties) {}); unread != 1 {
			t.Errorf("%d were left unread", unread)
		}
		if unread := NewCounter().Scan(queue, all, nil, func(int64, message.Properties) { time.Sleep(time.Second) }); unread != 65-3 {
			t.Errorf("%d were left unread by a slow count", unread)
		}
	})
}

// Limit: One reply to a pull
func TestAReplyIsCutAtItsLimits(t *testing.T) {
	r := newRig(t, 1, nil)
	r.send(17, "a", 64<<10-200) // with room for the rest of each record
	r.send(1025, "b", 1)
	m := r.reader("*")
	for offset, count := range map[int64]int{0: 16, 17: 1024} {
		request := m.request(offset, -1)
		request.MaxMessages, request.MaxBytes = 1<<30, 1<<30
		r.want(m.await(m.begin(request)), Found, count, offset+int64(count))
	}
}
