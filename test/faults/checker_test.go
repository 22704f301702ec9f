package faults

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/internal/decision"
)

// soundHistory has, on queue 0, the plain messages 3 and 6, the delayed 27 and the committed 18.
func soundHistory() *history {
	now := time.Now()
	h := &history{retention: time.Hour, sends: map[id]*send{}, losses: map[int]time.Time{}, ends: [queues]int64{4}}
	for offset, n := range []id{3, 6, 27, 18, 9} {
		h.sends[n] = &send{began: now, acked: &moment{0, now}, offset: int64(offset)}
		if p := (place{0, int64(offset)}); n.kind() != rolledBack {
			h.sights = append(h.sights, sight{moment{0, now}, p, "g", n, true}, sight{moment{1, now}, p, auditor, n, true})
		}
	}
	decide := func(kind decision.Kind, group string, queue int, to int64) {
		h.decisions = append(h.decisions, decision.Decision{Kind: kind, Group: group, Topic: topic, Queue: &queue, To: &to})
	}
	decide(decision.Reset, "idle", 0, 2)
	for queue := range queues {
		decide(decision.Start, "g", queue, 0)
	}
	h.positions = map[string][queues]int64{"g": {4}}
	h.promises = []promise{{kind: decision.Reset, group: "idle", place: place{0, 2}, found: new(int64(2))}}
	return h
}

func (h *history) forget(reader string, n id) {
	h.sights = slices.DeleteFunc(h.sights, func(s sight) bool { return s.id == n && (reader == "" || s.reader == reader) })
}

func (h *history) see(n id, offset int64) {
	h.sights = append(h.sights, sight{moment{1, time.Now()}, place{0, offset}, auditor, n, true})
}

func TestCheckerFindsEachFault(t *testing.T) {
	skip := func(h *history, kind decision.Kind) {
		h.forget("g", 6)
		h.decisions = append(h.decisions, decision.Decision{Kind: kind, Group: "g", Topic: topic, Queue: new(0), Skipped: &decision.Range{From: 1, To: 2}})
	}
	for i, tc := range []struct {
		want string // how a violation begins; "" if there must be none
		harm func(*history)
	}{
		{"", func(*history) {}},
		{"lost", func(h *history) { h.forget(auditor, 6) }},
		{"lost", func(h *history) { h.forget(auditor, 6); h.losses[0] = time.Now().Add(time.Second) }},
		{"", func(h *history) { h.forget(auditor, 6); h.losses[0], h.ends[0] = time.Time{}, 1 }},
		{"changed", func(h *history) { h.sights[0].intact = false }},
		{"changed", func(h *history) { h.see(30, 4) }},
		{"moved", func(h *history) { h.sends[6].offset = 3 }},
		{"twice", func(h *history) { h.see(27, 4) }},
		{"replaced", func(h *history) { h.see(18, 2) }},
		{"rolled back", func(h *history) { h.see(9, 4) }},
		{"never delivered", func(h *history) { h.forget("", 18); h.ends[0] = 3 }},
		{"never delivered", func(h *history) { h.forget(auditor, 27) }},
		{"hole", func(h *history) { h.ends[0] = 5 }},
		{"expired early", func(h *history) { h.floors = []floor{{place{0, 1}, time.Now()}} }},
		{"", func(h *history) {
			h.forget(auditor, 3)
			h.floors = []floor{{place{0, 1}, time.Now().Add(2 * time.Hour)}}
		}},
		{"forgotten", func(h *history) { *h.promises[0].found = -1 }},
		{"forgotten", func(h *history) { *h.promises[0].found = 4 }},
		{"not on record", func(h *history) { h.decisions = h.decisions[1:] }},
		{"starts", func(h *history) { h.decisions = append(h.decisions, h.decisions[1]) }},
		{"passed unread", func(h *history) { h.forget("g", 6) }},
		{"passed unread", func(h *history) { skip(h, decision.Commit) }},
		{"", func(h *history) { skip(h, decision.Reset) }},
		{"passed unread", func(h *history) { // it read what a power cut took, and not what came in its place
			h.losses[0], h.sends[30], h.sights[2].id = time.Time{}, &send{}, 30
		}},
	} {
		h := soundHistory()
		tc.harm(h)
		got := h.check().violations
		if tc.want == "" && len(got) > 0 || tc.want != "" && !slices.ContainsFunc(got, func(v string) bool { return strings.HasPrefix(v, tc.want) }) {
			t.Errorf("case %d: want %q, got %q", i, tc.want, got)
		}
	}
}

// The harness as a whole must notice a broker that goes back to an older state.
func TestHarnessNoticesRealLoss(t *testing.T) {
	t.Parallel()
	r := newRig(t, t.TempDir(), longRetention)
	r.start(always)
	r.loadUntil(20, r.broker.Kill)
	r.start(always)
	backup := r.backUp()
	r.loadUntil(20, r.broker.Kill)
	r.restore(backup)
	r.start(always)
	r.patience = time.Second // it waits in vain
	if got := r.judge().violations; !slices.ContainsFunc(got, func(v string) bool { return strings.HasPrefix(v, "lost") }) {
		t.Errorf("got %q", got)
	}
}
