package groups

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/consuming/filter"
	"github.com/tidemarkmq/tidemark/internal/decision"
	"github.com/tidemarkmq/tidemark/internal/message"
	"github.com/tidemarkmq/tidemark/pluginapi"
)

func (r *rig) wantLanes(want string) {
	r.tb.Helper()
	lanes := map[string]int64{}
	for _, l := range r.Status().Topics[0].Queues[0].ByLane {
		lanes[l.Name] = l.Offset
	}
	if fmt.Sprint(lanes) != want {
		r.tb.Fatalf("the lanes are %v, want %s; decisions: %v", lanes, want, r.reasons())
	}
}

func (r *rig) wantSkips(want string) {
	r.tb.Helper()
	var skips []decision.Range
	for _, d := range r.decisions {
		if d.Skipped != nil && d.Kind != decision.Start && *d.Queue == 0 {
			skips = append(skips, *d.Skipped)
		}
	}
	if fmt.Sprint(skips) != want {
		r.tb.Fatalf("the skips on record are %v, want %s: %v", skips, want, r.reasons())
	}
}

// replace stops the member p, and starts the application's next release.
func (r *rig) replace(p *Caller, tags string) *Caller {
	r.Disconnect(p.Conn)
	return r.join(beat("next", "T", tags))
}

func TestANewTagTakesOverFromAllOnlyWithinTheHour(t *testing.T) {
	for wait, want := range map[time.Duration]string{59 * time.Minute: "80", 72 * time.Hour: "95"} {
		r := newRig(t)
		p := r.replace(r.reader(beat("a", "T", "*")), "a")
		r.pull(p, 80, 15)
		r.commit(p, 95)
		r.Disconnect(p.Conn)
		r.pass(wait)
		r.replace(p, "a || b")
		r.wantLanes("map[*:80 tag a:95 tag b:" + want + "]")
	}
}

func TestAReturningTagIsNotGivenWhatAnotherTeamCommittedBesideIt(t *testing.T) {
	r := newRig(t)
	condition, err := filter.SQL("n > 5")
	r.must(err)
	hb := beat("sql")
	hb.Subscriptions = NewSubscriptions(map[string]*filter.Filter{"T": condition})
	b := r.join(beat("b", "T", "b"))
	sql := r.join(hb)
	r.query(sql)
	r.pull(sql, 0, 80)
	r.commit(sql, 80)
	r.Disconnect(b.Conn)
	grant := r.pull(r.join(beat("b", "T", "b")), 0, 10)
	with := func(n string) message.Properties {
		return message.Properties{}.Append(message.Tags, "b").Append("n", n)
	}
	if grant.Selector.Takes(5, with("9")) || !grant.Selector.Takes(5, with("1")) {
		t.Errorf("got %+v", grant)
	}
}

func TestANewFilterWaitsForThePolicyAndLosesNothing(t *testing.T) {
	r := newRig(t)
	a := r.reader(beat("a", "T", "a"))
	r.pass(time.Minute)
	works := r.policy.StartFilter
	r.policy.StartFilter = func(context.Context, pluginapi.FilterFacts) ([]pluginapi.Start, error) {
		return nil, errors.New("down")
	}
	b := r.join(beat("b", "T", "b"))
	if offset, _ := r.query(b); offset != 80 || r.pull(b, 80, 10).Action != Hold {
		t.Fatalf("the new filter was told %d, or was served", offset)
	}
	r.pull(a, 80, 20)
	r.commit(a, 100)
	r.restart()

	r.policy.StartFilter = works
	b = r.join(beat("b", "T", "b"))
	r.pass(time.Second)
	if grant := r.pull(b, 80, 10); grant.Action != Read || grant.Offset != 80 {
		t.Errorf("got %+v", grant)
	}
}

func TestAPolicyThatStartsAFilterFurtherOnIsOnRecord(t *testing.T) {
	r := newRig(t)
	r.policy.StartFilter = pluginapi.EachFilterQueue(func(_ pluginapi.FilterFacts, q pluginapi.FilterQueue) pluginapi.Start {
		return q.At(q.Max, "from now on")
	})
	r.replace(r.reader(beat("a", "T", "a")), "b")
	r.wantLanes("map[tag a:80 tag b:100]")
	r.wantSkips("[{80 100}]")
}

// puller is a pull consumer that names no topic in its heartbeat, or "*" only for want of a filter.
func (r *rig) puller(id string, subscriptions ...string) *Caller {
	hb := beat(id, subscriptions...)
	hb.Kind, hb.Unstated = pluginapi.PullConsumer, len(subscriptions) > 0
	return r.join(hb)
}

func (r *rig) pullTags(p *Caller, tags string, offset, n int64) Grant {
	f, err := filter.Tags(tags)
	r.must(err)
	return r.serve(p, Pull{Topic: "T", Offset: offset, Commit: -1, Filter: f}, n)
}

func TestAPullWithAFilterOfItsOwnMovesOnlyThat(t *testing.T) {
	for name, subscriptions := range map[string][]string{"assigned": nil, "scheduled": {"T", "*"}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			a := r.reader(beat("a", "T", "a"))
			r.pass(time.Minute)
			b := r.puller("b", subscriptions...)
			offset, _ := r.query(b)
			r.pullTags(b, "b", offset, 20)
			r.commit(b, 100)
			r.wantLanes("map[tag a:80 tag b:100]")
			if grant := r.pull(a, 80, 10); grant.Action != Read || grant.Offset != 80 {
				t.Errorf("the push consumer got %+v", grant)
			}

			r.restart()
			r.commit(r.puller("b", subscriptions...), 100) // before it has pulled again
			r.wantLanes("map[tag a:80 tag b:100]")
			r.wantSkips("[]")
		})
	}
}

func TestAllIsWantedJustWhileAMemberReadsIt(t *testing.T) {
	r := newRig(t)
	wantAll := func(want bool, when string) {
		t.Helper()
		if all := r.Status().Topics[0].Queues[0].ByLane[0]; all.Name != "*" || all.Dormant == want {
			t.Errorf("when %s, the first lane is %+v", when, all)
		}
	}
	r.reader(beat("old", "T", "*"))
	r.restart()
	b, hb := r.connect(), pullBeat("b", "*")
	r.pullTags(b, "b", 80, 10)
	hb.Unstated = true
	r.must(r.Heartbeat(b, hb))
	r.drain()
	wantAll(false, "the only member has pulled a tag before its first heartbeat")

	all := r.join(beat("all", "T", "*"))
	wantAll(true, "a member that does mean all has joined")
	if offset, _ := r.query(all); offset != 80 || r.pull(all, offset, 10).Action != Read {
		t.Errorf("it is not served from 80, and is told %d", offset)
	}
	r.Disconnect(all.Conn)
	wantAll(false, "that member has left")
}

func TestMembersThatPullDifferentTagsEachGetEveryQueue(t *testing.T) {
	r := newRig(t)
	b, c, idle := r.puller("b", "T", "*"), r.puller("c", "T", "*"), r.puller("idle", "T", "*")
	r.query(b)
	r.pullTags(b, "b", 0, 10)
	r.query(c)
	r.pullTags(c, "c", 0, 10)
	if got := fmt.Sprint(r.MemberList(b), r.MemberList(c), r.MemberList(idle)); got != "[b idle] [c] [b idle]" {
		t.Errorf("the lists are %s", got)
	}
}

func TestAMemberThatIsDealtNoQueueGetsToShowItsFilter(t *testing.T) {
	for tag, want := range map[string]string{"*": "[first second]", "c": "[second]"} {
		r := newRig(t)
		r.topics["T"] = r.topics["T"][:1]
		first, second := r.puller("first", "T", "*"), r.puller("second", "T", "*")
		r.query(first)
		r.pullTags(first, "*", 0, 10)
		r.pass(inviteAfter)
		if got := fmt.Sprint(r.MemberList(first), r.MemberList(second)); got != "[first] [second]" {
			t.Fatalf("the lists are %s", got)
		}
		offset, _ := r.query(second)
		if grant := r.pullTags(second, tag, offset, 10); grant.Action != Hold || fmt.Sprint(r.MemberList(second)) != want {
			t.Errorf("with tag %s it got %+v, and the list %v", tag, grant, r.MemberList(second))
		}
		if r.pass(regroupTime); r.pullTags(second, tag, offset, 10).Action != Read {
			t.Errorf("with tag %s it is still given nothing", tag)
		}
	}
}

func TestWhatNobodyWantsIsDormantAndCanBeForgotten(t *testing.T) {
	r := newRig(t)
	r.topics["U"] = []*extent{{0, 100}}
	p := r.reader(beat("a", "T", "a || b", "U", "*"))
	if err := r.Forget("T", "tag b", "somebody", "why"); !errors.Is(err, ErrWanted) {
		t.Fatalf("forgetting what is wanted gave %v", err)
	}
	r.must(r.Heartbeat(p, beat("a", "T", "a")))
	r.restart()
	if topics := r.Status().Topics; topics[0].Dormant || !topics[1].Dormant || !topics[0].Queues[0].ByLane[1].Dormant {
		t.Fatalf("the topics are %+v", topics)
	}
	r.must(r.Forget("T", "tag b", "somebody", "why"))
	r.must(r.Forget("U", "", "somebody", "why"))
	r.restart()
	r.wantLanes("map[tag a:80]")
	r.wantSkips("[{80 100}]")
	if r.Uses("U") {
		t.Error("the forgotten topic is back")
	}
}

func TestARewindByCommitMovesNoLaneForward(t *testing.T) {
	r := newRig(t)
	p := r.replace(r.reader(beat("a", "T", "a")), "b")
	r.query(p)
	r.pull(p, 0, 100)
	r.commit(p, 100)
	r.must(r.Commit(r.connect(), "T", 0, 90, true))
	r.wantLanes("map[tag a:80 tag b:90]")
}

func TestAMemberThatGainsATagGoesBackForWhatAnotherWasServed(t *testing.T) {
	r := newRig(t)
	all := r.reader(beat("all", "T", "*"))
	r.pull(all, 80, 10) // and it leaves with those in hand
	r.Unregister(all, "all")
	p := r.join(beat("b", "T", "b"))
	r.query(p)
	r.pull(p, 80, 10)
	r.commit(p, 90)
	r.must(r.Heartbeat(p, beat("b", "T", "b || c")))
	r.drain()
	r.commit(p, 90)
	r.wantLanes("map[*:80 tag b:90 tag c:80]")
}
