package groups

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/consuming/filter"
	"github.com/tidemarkmq/tidemark/core/internal/consuming/position"
	"github.com/tidemarkmq/tidemark/pluginapi"
)

// crowd joins n members with a tag each, and has them read.
func (r *rig) crowd(n int) (members []*Caller) {
	for i := range n {
		members = append(members, r.join(beat(fmt.Sprint(i), "T", fmt.Sprint("tag", i), "%RETRY%g", "*")))
	}
	r.pass(time.Second)
	for _, p := range members {
		offset, _ := r.query(p)
		if grant := r.pull(p, offset, 10); grant.Action != Read {
			r.tb.Fatalf("%s got %+v", p.Addr, grant)
		}
	}
	return members
}

func TestMembersThatComeOrGoTogetherShareAFewPlans(t *testing.T) {
	const n = 200
	r := newRig(t)
	members := r.crowd(n)
	if most := 3 * filtersAtOnce; r.calls > most || int(r.version) > most {
		t.Errorf("joining took %d calls and %d arrangements", r.calls, r.version)
	}
	r.pass(time.Second)
	r.calls, r.decisions = 0, nil
	version := r.version
	for _, p := range members[2:] {
		r.Disconnect(p.Conn)
		r.drain()
	}
	for r.Busy() {
		r.pass(20 * time.Millisecond)
	}
	if r.calls > 2 || len(r.decisions) > 2 || r.version-version > 4 || len(r.teams) != 2 {
		t.Errorf("leaving took %d calls, %d decisions and %d arrangements, and left %d teams", r.calls, len(r.decisions), r.version-version, len(r.teams))
	}
}

func TestPullConsumersThatGoTogetherShareAnArrangement(t *testing.T) {
	r := newRig(t)
	r.reader(beat("push", "T", "a"))
	var pullers []*Caller
	for i := range 100 {
		f, _ := filter.Tags(fmt.Sprint("tag", i))
		pullers = append(pullers, r.connect())
		r.serve(pullers[i], Pull{Topic: "T", Offset: 80, Commit: -1, Filter: f, Lite: true}, 1)
	}
	r.pass(time.Second)
	version := r.version
	for _, p := range pullers {
		r.Disconnect(p.Conn)
	}
	r.pass(time.Second)
	if left := len(r.Group.topics["T"].assignments); r.version-version > 2 || left != 1 {
		t.Errorf("%d arrangements, and %d assignments are left", r.version-version, left)
	}
}

func TestALargeGroupsStandbyTakesOverWithoutThePolicy(t *testing.T) {
	r := newRig(t)
	members := r.crowd(100)
	wide := r.join(beat("wide", "T", "tag0 || tag1", "%RETRY%g", "*"))
	r.pass(time.Second)
	r.commit(members[0], 10)
	if grant := r.pull(members[0], 10, 10); grant.Action != Hold {
		t.Fatalf("beside a wider team it got %+v", grant)
	}
	r.policy.Merge = func(context.Context, pluginapi.MergeFacts) (pluginapi.Plan, error) {
		return pluginapi.Plan{}, errors.New("down")
	}
	r.Disconnect(members[99].Conn)
	r.Disconnect(wide.Conn)
	r.pass(100 * filterPace)
	if grant := r.pull(members[0], 10, 10); grant.Action != Read {
		t.Errorf("once that has gone it got %+v", grant)
	}
}

func TestWorkAmongManyTeamsAllocatesInProportion(t *testing.T) {
	measure := func(n int) (plan, retry float64) {
		r := newRig(t)
		r.topics["%RETRY%g"] = []*extent{{0, 100}}
		p := r.crowd(n)[0]
		plan = testing.AllocsPerRun(1, func() {
			r.merging.stale = true
			r.askMerge()
			r.drain()
		})
		return plan, testing.AllocsPerRun(5, func() {
			if grant := r.serve(p, Pull{Topic: "%RETRY%g", Commit: -1}, 0); grant.Action != Read || grant.Selector == (position.Selector{}) {
				t.Fatalf("got %+v", grant)
			}
		})
	}
	plan, retry := measure(30)
	if tenPlan, tenRetry := measure(300); tenPlan > 12*plan || tenRetry > retry+2 {
		t.Errorf("a plan takes %v and %v allocations, and a pull of retries %v and %v", plan, tenPlan, retry, tenRetry)
	}
}

func TestEachTeamIsExaminedByItsOwnReaders(t *testing.T) {
	r := newRig(t)
	members, layouts := r.crowd(100), 0
	for _, p := range members {
		r.commit(p, 10)
	}
	r.now = r.now.Add(time.Minute)
	for _, p := range members[1:] {
		r.pull(p, 10, 0)
	}
	list := r.Unserved(30*time.Second, func(topic string) Layout {
		layouts++
		return Layout{Readable: min(len(r.topics[topic]), 1)}
	})
	if layouts != 2 || len(list) != 1 || !slices.Equal(list[0].Holders, []ConnID{members[0].Conn}) {
		t.Errorf("%d layouts were looked up for two topics, and unserved is %+v", layouts, list)
	}
	for key, readers := range r.readersByTeam() {
		if len(readers) != 1 || readers[0].conn.team != key.team {
			t.Fatalf("a team is examined by %d readers", len(readers))
		}
	}
}
