package groups

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/consuming/filter"
	"github.com/tidemarkmq/tidemark/internal/decision"
	"github.com/tidemarkmq/tidemark/pluginapi"
)

const retries = "%RETRY%g" // to which a stock push consumer subscribes too

// youngAndOld plays a case in a new group, and in one whose members, topics, tags and locks have come and gone.
// Either way the group has T, with one tag that nobody wants, and its retry topic.
func youngAndOld(t *testing.T, play func(*testing.T, *rig)) {
	for name, releases := range map[string]int{"young": 0, "old": 12} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.topics[retries] = []*extent{{}}
			for i := range releases {
				topic := fmt.Sprint("gone-", i)
				r.topics[topic] = []*extent{{}}
				r.live(beat(topic, "T", tagList(topic, 20), topic, "a", retries, "*"), "T", topic, retries)
				delete(r.topics, topic)
				r.age()
			}
			r.live(beat("last", "T", "last", retries, "*"), "T", retries)
			r.age()
			r.restart()
			r.decisions = nil
			play(t, r)
		})
	}
}

// live has an orderly member join, start on some topics, and vanish.
func (r *rig) live(hb Heartbeat, topics ...string) {
	p := r.join(hb)
	for _, topic := range topics {
		r.Lock(p, hb.ClientID, []QueueRef{{topic, 0}})
		_, _, err := r.Query(p, topic, 0, false)
		r.must(err)
		r.drain()
	}
	r.Disconnect(p.Conn)
}

// age lets a day go by, in which retention passes all of T's first queue.
func (r *rig) age() {
	r.pass(24 * time.Hour)
	q := r.topics["T"][0]
	q.lo, q.hi = q.hi+1, q.hi+1
	r.Expire()
	r.drain()
}

func tagList(prefix string, n int) string {
	tags := make([]string, n)
	for i := range tags {
		tags[i] = fmt.Sprint(prefix, "-", i)
	}
	return strings.Join(tags, "||")
}

// numbered subscribes to n topics, and to the retry topic.
func numbered(prefix string, n int, tags string) []string {
	subscriptions := []string{retries, "*"}
	for i := range n {
		subscriptions = append(subscriptions, fmt.Sprint(prefix, "-", i), tags)
	}
	return subscriptions
}

func (r *rig) wantLimit(err error, limit string) {
	r.tb.Helper()
	if !errors.Is(err, ErrLimit) || !strings.Contains(err.Error(), limit) {
		r.tb.Fatalf("got %v, want the limit of %s", err, limit)
	}
}

// Limit: Members of one group, unless they broadcast
func TestMemberLimit(t *testing.T) {
	youngAndOld(t, func(_ *testing.T, r *rig) {
		hb := beat("", "T", "*")
		var last *Caller
		for i := range 10_000 {
			hb.ClientID = fmt.Sprint(i)
			last = r.join(hb)
		}
		r.must(r.Heartbeat(last, hb))
		hb.ClientID = "one more"
		r.wantLimit(r.Heartbeat(r.connect(), hb), "10000 members")
		r.Disconnect(last.Conn)
		r.join(hb)
	})
}

// Limit: Topics of one group, with its retry topic
func TestTopicLimit(t *testing.T) {
	youngAndOld(t, func(t *testing.T, r *rig) {
		r.topics["more"] = []*extent{{}}
		p := r.join(beat("a", numbered("topic", 4096-2, "a||b")...))
		r.wantLimit(r.Heartbeat(p, beat("a", "more", "*")), "4096")
		_, _, err := r.Query(p, "more", 0, true)
		r.wantLimit(err, "4096")
		if members := r.Status().Members; len(members) != 1 || len(members[0].Subscriptions) < 4096-2 {
			t.Error("the refused heartbeat changed the membership")
		}
		r.must(r.Forget("T", "", "operator", "why"))
		r.must(r.Heartbeat(p, beat("a", "more", "*")))
	})
}

func TestOnlyATopicThatIsMissingAndLongUnwantedMakesRoom(t *testing.T) {
	r := newRig(t)
	r.topics["gone"], r.topics["more"] = []*extent{{}}, []*extent{{}}
	r.live(beat("a", "T", "*", "gone", "*"), "T", "gone")
	delete(r.topics, "gone")
	r.join(beat("a", numbered("awaited", 4096-3, "*")...))
	puller := r.connect()
	_, _, err := r.Query(puller, "more", 0, true)
	r.wantLimit(err, "4096")

	r.now, r.decisions = r.now.Add(2*time.Hour), nil
	_, _, err = r.Query(puller, "more", 0, true)
	r.must(err)
	r.restart()
	if d := r.decisions[0]; d.Topic != "gone" || d.Result != decision.Deleted || r.Group.topics["gone"] != nil || len(r.Group.topics) != 4096 {
		t.Errorf("it has %d topics, after %+v", len(r.Group.topics), d)
	}
}

func TestTopicsThatWereBroadcastMakeRoom(t *testing.T) {
	r := newRig(t)
	broadcast := func(prefix string, n int) Heartbeat {
		hb := beat(prefix, numbered(prefix, n, "*")[2:]...)
		hb.Broadcast = true
		return hb
	}
	first := r.join(broadcast("first", 4096))
	r.wantLimit(r.Heartbeat(r.connect(), broadcast("second", 1)), "4096")
	r.Disconnect(first.Conn)
	r.join(broadcast("second", 4096))
}

// Limit: Tags and SQL92 conditions of one group on a topic
func TestLaneLimit(t *testing.T) {
	youngAndOld(t, func(_ *testing.T, r *rig) {
		p := r.connect()
		subscribe := func(tags string) error {
			defer r.drain()
			return r.Heartbeat(p, beat("a", "T", tags, "other", tagList("other", 1024), retries, "*"))
		}
		for i, n := range []int{1024, 1024, 1024, 1023} {
			r.must(subscribe(tagList(fmt.Sprint(i), n)))
		}
		r.wantLimit(subscribe("one-more"), "4096")
		r.must(subscribe("0-0"))

		r.age()
		r.must(subscribe(tagList("more", 1024)))
	})
}

func TestARetryLaneWithSomethingUnreadMakesNoRoom(t *testing.T) {
	r := newRig(t)
	r.topics[retries] = []*extent{{}}
	r.live(beat("a", "T", "a", retries, "*"), "T", retries)
	r.live(beat("b", "T", "b", retries, "*"), "T", retries)
	if r.pass(2 * time.Hour); r.dropRetryLanes() {
		t.Error("it went before the lane of its topic")
	}
	r.age()
	if r.topics[retries][0].hi = 1; r.dropRetryLanes() {
		t.Error("it went with a retry unread")
	}
}

// Limit: The text of one group's queue locks
func TestLockLimit(t *testing.T) {
	youngAndOld(t, func(t *testing.T, r *rig) {
		const fit = 2 << 20 / 1024
		var queues []QueueRef
		for _, topic := range []string{"A", "B", "C"} {
			r.topics[topic] = slices.Repeat([]*extent{{}}, 1024)
			for id := range 1024 {
				queues = append(queues, QueueRef{topic, id})
			}
		}
		for _, letter := range []string{"a", "b"} {
			id := strings.Repeat(letter, 1024-len("A")-64)
			p := r.join(beat(id, "A", "*", "B", "*", "C", "*"))
			for range 2 { // a renewal takes no more room
				if granted := r.Lock(p, id, queues); len(granted) != fit {
					t.Fatalf("%d were granted", len(granted))
				}
			}
			r.Disconnect(p.Conn)
			r.pass(time.Minute)
		}
	})
}

// Limit: Filters that one connection names only in its pulls, for each topic
func TestPulledFilterLimit(t *testing.T) {
	youngAndOld(t, func(t *testing.T, r *rig) {
		p := r.connect()
		for i := range 40 {
			f, err := filter.Tags(fmt.Sprint("pulled-", i))
			r.must(err)
			r.serve(p, Pull{Topic: "T", Offset: r.topics["T"][0].hi, Commit: -1, Filter: f}, 1)
			var wanted []string
			for _, l := range r.Group.topics["T"].Lanes() {
				if l.Live && strings.HasPrefix(l.Tag, "pulled") {
					wanted = append(wanted, l.Tag)
				}
			}
			if len(wanted) != min(i+1, 16) || wanted[0] != fmt.Sprint("pulled-", max(i-15, 0)) {
				t.Fatalf("after %d: %v", i+1, wanted)
			}
		}
	})
}

// Limit: Forward seeks on a queue between two commits
func TestSeekLimit(t *testing.T) {
	for seeks, lost := range map[int64]int64{64: 0, 65: 1} {
		r, hb := newRig(t), beat("a", "T", "*")
		hb.Kind = pluginapi.PullConsumer
		p := r.reader(hb)
		r.topics["T"][0].hi = 1000
		for i := range seeks {
			r.pull(p, 85+10*i, 5-4*max(0, 1-i)) // the first stretch is the shortest, of one message
		}
		end := 80 + 10*seeks
		r.commit(p, end)
		var skipped int64
		for _, d := range r.decisions {
			if d.Skipped != nil {
				skipped += d.Skipped.To - d.Skipped.From
			}
		}
		if r.wantPosition(end); skipped != 5*seeks+4+lost {
			t.Errorf("%d seeks: %d messages are recorded as skipped, in %v", seeks, skipped, r.reasons())
		}
	}
}

// Limit: Decisions that one group's clients cause
func TestDecisionLimit(t *testing.T) {
	youngAndOld(t, func(t *testing.T, r *rig) {
		hb := beat("a", "T", "last", retries, "*")
		hb.Kind = pluginapi.PullConsumer
		p := r.join(hb)
		q := r.topics["T"][0]
		from, _ := r.query(p)
		r.pull(p, from, 0)
		q.hi += 10_000
		r.now = r.now.Add(time.Minute)
		jump := func(n, want int) {
			r.decisions = nil
			for range n {
				at, _ := r.Position("T", 0)
				r.commit(p, at+1)
			}
			if len(r.decisions) != want {
				t.Fatalf("%d jumps are on record, want %d", len(r.decisions), want)
			}
		}
		jump(5000, 4096)
		r.now = r.now.Add(3 * time.Second)
		jump(10, 3)
		r.wantPosition(from + 4096 + 3)
	})
}

// Limit: Admissions to one group, and refusals of newcomers
func TestAdmissionLimit(t *testing.T) {
	r := newRig(t)
	gate := r.guard()
	for _, refused := range []bool{false, true} {
		arrive := func(n, want int) {
			r.decisions, gate.asked = nil, nil
			for range n {
				id := fmt.Sprint(r.callers)
				if refused {
					gate.keptOut = []string{id}
				}
				r.Disconnect(r.join(beat(id, "T", "*")).Conn)
			}
			if len(r.decisions) != want || !errors.Is(r.failure, ErrTooFast) {
				t.Fatalf("refused: %t; %d are on record, and the last gave %v", refused, len(r.decisions), r.failure)
			}
		}
		arrive(10_001, 10_000)
		r.now = r.now.Add(3 * time.Second)
		arrive(4, 3)
	}
}

func TestASilentMemberIsDropped(t *testing.T) {
	r := newRig(t)
	hb := beat("a", "T", "*")
	a := r.join(hb)
	r.join(beat("b", "T", "*"))
	r.pass(memberTimeout)
	r.must(r.Heartbeat(a, hb))
	r.pass(time.Second)
	if got := fmt.Sprint(r.MemberList(a)); got != "[a]" {
		t.Errorf("the members are %s", got)
	}
}

func TestQueuesThatDoNotExistLeaveNoTrace(t *testing.T) {
	r := newRig(t)
	p := r.connect()
	for _, ref := range []QueueRef{{"T", -1}, {"T", 4}, {"T", 1 << 30}, {"other", 0}} {
		_, _, queryErr := r.Query(p, ref.Topic, ref.Queue, true)
		_, pullErr := r.Pull(p, &Pull{Topic: ref.Topic, Queue: ref.Queue, Offset: -1})
		for _, err := range []error{
			queryErr, pullErr, r.Commit(p, ref.Topic, ref.Queue, 1, false),
			r.Reset([]Target{{Topic: "T"}, {Topic: ref.Topic, Queue: ref.Queue}}, "operator", "why"),
		} {
			if !errors.Is(err, ErrNoQueue) {
				t.Errorf("%v: got %v", ref, err)
			}
		}
	}
	if r.Disconnect(p.Conn); !r.Idle() {
		t.Errorf("the group keeps %+v", r.Status())
	}
}
