package groups

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/internal/decision"
	"github.com/tidemarkmq/tidemark/pluginapi"
)

func broadcasting(id string) Heartbeat {
	hb := beat(id, "T", "*")
	hb.Broadcast = true
	return hb
}

// wantFrom has p pull up to 10 messages of a queue at an offset.
func (r *rig) wantFrom(p *Caller, queue int, at, from int64) {
	r.tb.Helper()
	if grant := r.serve(p, Pull{Topic: "T", Queue: queue, Offset: at, Commit: -1}, 10); grant.Action != Read || grant.Offset != from {
		r.tb.Fatalf("a pull at %d gets %+v, want to read from %d", at, grant, from)
	}
}

func (r *rig) resetTo(offset int64) {
	r.tb.Helper()
	r.must(r.Reset([]Target{{Topic: "T", Offset: offset}}, "ann", "why"))
	r.drain()
}

func TestABroadcastResetOutlastsALostAnswer(t *testing.T) {
	r := newRig(t)
	p := r.join(broadcasting("a"))
	r.wantFrom(p, 0, 80, 80)
	r.resetTo(20)
	r.wantFrom(p, 0, 90, 20)
	r.wantFrom(p, 0, 90, 20)
	r.wantFrom(p, 0, 30, 30)
	r.wantFrom(p, 0, 90, 40) // it has taken the queue up again, at the offset on its disk
	if _, stored := r.Position("T", 0); stored {
		t.Error("the group has been given a position")
	}
}

func TestWhatABroadcastingMemberFindsExpiredIsOnRecordOnce(t *testing.T) {
	r := newRig(t)
	r.topics["T"][0].lo = 30
	p := r.join(broadcasting("a"))
	r.wantFrom(p, 0, 12, 30)
	r.wantFrom(p, 0, 12, 30) // the answer did not reach it
	r.wantFrom(p, 0, 40, 40)
	r.drain()
	if len(r.decisions) != 1 || r.decisions[0].Kind != decision.Expire || *r.decisions[0].Skipped != (decision.Range{From: 12, To: 30}) {
		t.Errorf("the record is %+v", r.decisions)
	}
}

func TestABroadcastResetOverrulesAPullThatIsBeingRead(t *testing.T) {
	r := newRig(t)
	p, pull := r.join(broadcasting("a")), Pull{Topic: "T", Offset: 10, Commit: -1}
	_, err := r.Pull(p, &pull)
	r.must(err)
	r.resetTo(70)
	if r.Served(&pull, 10, 20) {
		t.Error("the pull is answered from before the reset")
	}
	if d := r.decisions[0]; *d.Skipped != (decision.Range{From: 10, To: 70}) || d.SkippedLanes["member a"] != *d.Skipped {
		t.Errorf("the record is %+v", d)
	}
	r.wantFrom(p, 0, 10, 70)
}

func TestABroadcastMemberThatIsNotMovedIsOnRecord(t *testing.T) {
	r, byHand := newRig(t), broadcasting("by-hand")
	byHand.Kind = pluginapi.PullConsumer
	leaves, stays := r.join(broadcasting("leaves")), r.join(byHand)
	r.wantFrom(leaves, 0, 80, 80)
	r.wantFrom(stays, 0, 80, 80)
	r.resetTo(0)
	r.wantFrom(stays, 0, 95, 95)
	r.Disconnect(leaves.Conn)
	r.drain()
	if len(r.decisions) != 2 || !strings.Contains(r.decisions[0].Warning, "by-hand") || !strings.Contains(r.decisions[1].Reason, "leaves left before") {
		t.Errorf("the record is %+v", r.decisions)
	}
	if err := r.Reset([]Target{{Topic: "T"}}, "ann", "why"); !errors.Is(err, ErrNoLane) {
		t.Errorf("with nobody to move, a reset gives %v", err)
	}
}

func TestABroadcastMemberIsOwedTheQueuesThatItCouldNotFind(t *testing.T) {
	r, hb := newRig(t), broadcasting("a")
	hb.Readable = func(string) int { return 3 }
	p := r.join(hb)
	r.topics["T"][3].hi = 150
	r.topics["T"] = append(r.topics["T"], &extent{5, 50})
	r.wantFrom(p, 0, 100, 100)
	r.wantFrom(p, 3, 150, 100)
	r.wantFrom(p, 4, 50, 5)
	r.wantFrom(r.join(broadcasting("newer")), 4, 50, 50)
}

func TestABroadcastMemberThatReconnectsIsStillOwedNewQueues(t *testing.T) {
	for name, interrupt := range map[string]func(*rig, *Caller){
		"a lost connection": func(r *rig, p *Caller) { r.Disconnect(p.Conn) },
		"a restart":         func(r *rig, _ *Caller) { r.restart() },
		"a long stop":       func(r *rig, _ *Caller) { r.pass(time.Second); r.now = r.now.Add(time.Hour); r.restart() },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			p := r.join(broadcasting("a"))
			r.topics["T"] = append(r.topics["T"], &extent{0, 50})
			interrupt(r, p)
			r.pass(30 * time.Second)
			p = r.join(broadcasting("a"))
			r.wantFrom(p, 0, 100, 100)
			r.wantFrom(p, 4, 50, 0)

			r.pass(findTime)
			r.restart()
			r.wantFrom(r.join(broadcasting("a")), 4, 50, 50)
		})
	}
}

func TestARestartRepeatsNothingOfNewQueuesThatEveryBroadcastMemberPulls(t *testing.T) {
	r := newRig(t)
	p := r.join(broadcasting("a"))
	r.topics["T"] = append(r.topics["T"], &extent{0, 50})
	r.wantFrom(p, 4, 50, 0)
	r.wantFrom(p, 4, 10, 10)
	r.pass(time.Second)
	r.restart()
	r.wantFrom(r.join(broadcasting("a")), 4, 20, 20)
}

func TestABroadcastMemberFromAnotherBrokerIsOwedTheWholeTopic(t *testing.T) {
	r := newRig(t)
	queues := r.topics["T"]
	delete(r.topics, "T")
	r.must(r.Adopt(Reader{Group: "g", Broadcast: "T"}, nil, ""))
	r.topics["T"] = queues
	r.pass(50 * time.Second)
	r.wantFrom(r.join(broadcasting("a")), 0, 100, 0)
	r.pass(50 * time.Second)
	r.wantFrom(r.join(broadcasting("newer")), 0, 100, 100)
}

func TestEachBroadcastMemberHoldsEveryQueue(t *testing.T) {
	r := newRig(t)
	p := r.join(broadcasting("a"))
	r.join(broadcasting("mute"))
	r.pass(70 * time.Second)
	r.wantFrom(p, 0, 100, 100)
	r.wantUnserved(Layout{Readable: 1}, "0 [2]")
}

func TestABroadcastPullAllocatesNothing(t *testing.T) {
	r := newRig(t)
	p, pull := r.join(broadcasting("a")), new(Pull)
	if allocs := testing.AllocsPerRun(100, func() {
		*pull = Pull{Topic: "T", Offset: 50, Commit: -1}
		_, err := r.Pull(p, pull)
		r.must(err)
		r.Served(pull, 50, 60)
	}); allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}
