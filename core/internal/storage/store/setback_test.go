package store

import (
	"testing"
	"time"
)

func TestAFollowerTakesOverItsLeadersSetback(t *testing.T) {
	clock := newClock()
	leader, s := leadAlone(t, Options{Now: clock.now}), open(t, Options{Replica: true, Now: clock.now})
	must(t, leader.s.RaiseLevel(Level2))
	clock.move(1000 * time.Hour)
	send(t, leader.s.Queue("t", 0), []byte("while the clock is ahead"))
	clock.move(-1000 * time.Hour)
	putRight := clock.now()
	send(t, leader.s.Queue("t", 0), []byte("once it is right"))
	follow(t, s, leader.log...)
	sameMessages(t, leader.s, s)
	must(t, s.Close())
	s = open(t, s.opts)
	sameMessages(t, leader.s, s)

	s.Lead(&leading{solo: &solo{s: s, term: 2, log: leader.log}})
	clock.move(time.Minute)
	q := s.Queue("t", 0)
	send(t, q, []byte("under the next leader"))
	for offset, want := range []time.Time{putRight, putRight, clock.now()} {
		if got := q.TimeAt(int64(offset)); !got.Equal(want) {
			t.Errorf("offset %d counts as stored at %v, not %v", offset, got, want)
		}
	}
	must(t, s.Expire(clock.now()))
	if from, _ := q.Range(); from != 2 || len(s.Setbacks()) != 1 {
		t.Errorf("the queue begins at %d, after the setbacks %v", from, s.Setbacks())
	}
}
