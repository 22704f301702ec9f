package groups

import (
	"slices"
	"testing"
	"time"
)

var firstQueue = []QueueRef{{"T", 0}}

func (r *rig) wantLock(p *Caller, id string, want bool) {
	r.tb.Helper()
	if got := len(r.Lock(p, id, firstQueue)) == 1; got != want {
		r.tb.Fatalf("%s got the lock: %t, want %t", id, got, want)
	}
}

func TestALockLastsUntilItRunsOut(t *testing.T) {
	r := newRig(t)
	a, b := r.join(beat("a", "T", "*")), r.join(beat("b", "T", "*"))
	r.wantLock(a, "a", true)
	r.pass(20 * time.Second)
	r.wantLock(a, "a", true)
	r.Unlock("b", firstQueue)
	r.Disconnect(a.Conn) // its listener may still be at work
	r.pass(lockLife - time.Second)
	r.wantLock(b, "b", false)

	r.notified = nil
	r.pass(time.Second)
	if !slices.Contains(r.notified, b.Conn) || r.HoldsLock("") {
		t.Errorf("once it ran out, %v were told, and a lock is held: %t", r.notified, r.HoldsLock(""))
	}
	r.wantLock(b, "b", true)
}

func TestUnlockTellsTheTeam(t *testing.T) {
	r := newRig(t)
	a, b := r.join(beat("a", "T", "*")), r.join(beat("b", "T", "*"))
	r.wantLock(a, "a", true)
	r.pass(time.Second)
	r.notified = nil
	r.Unlock("a", firstQueue)
	if r.pass(0); !slices.Contains(r.notified, b.Conn) {
		t.Errorf("only %v were told", r.notified)
	}
	r.wantLock(b, "b", true)
}

func TestEachTeamHasItsOwnLocks(t *testing.T) {
	r := newRig(t)
	a, a2, b := r.join(beat("a", "T", "a")), r.join(beat("a2", "T", "a")), r.join(beat("b", "T", "b"))
	r.wantLock(a, "a", true)
	r.wantLock(b, "b", true)
	r.wantLock(a2, "a2", false)
	r.wantLock(r.connect(), "unheard-of", false)
}

func TestALockOutlivesARestart(t *testing.T) {
	r := newRig(t)
	r.wantLock(r.join(beat("a", "T", "*")), "a", true)
	r.restart()
	r.wantLock(r.join(beat("b", "T", "*")), "b", false)
	r.wantLock(r.connect(), "a", true) // before its next heartbeat
}

func TestOnlyQueuesThatExistAreLocked(t *testing.T) {
	r := newRig(t)
	got := r.Lock(r.join(beat("a", "T", "*")), "a", []QueueRef{{"T", -1}, {"T", 3}, {"T", 4}, {"other", 0}})
	if !slices.Equal(got, []QueueRef{{"T", 3}}) {
		t.Errorf("got %v", got)
	}
}
