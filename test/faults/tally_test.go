package faults

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// tally is what a replicated run has been through.
type tally struct {
	mu                          sync.Mutex // for add
	faults                      map[string]int
	failovers                   []time.Duration // from a leader's kill to the first acknowledgement of a later send
	acked, answered, unanswered int
}

func newTally() *tally { return &tally{faults: map[string]int{}} }

func (t *tally) count(fault string) { t.faults[fault]++ }

func (t *tally) addCalls(calls []call) {
	answered := len(keep(calls, func(c call) bool { return c.answered }))
	t.answered += answered
	t.unanswered += len(calls) - answered
}

func (t *tally) add(other *tally) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for name, n := range other.faults {
		t.faults[name] += n
	}
	t.failovers = append(t.failovers, other.failovers...)
	t.acked += other.acked
	t.answered += other.answered
	t.unanswered += other.unanswered
}

func (t *tally) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d messages acknowledged; of the starts, resets and queries, %d answered and %d not", t.acked, t.answered, t.unanswered)
	for _, name := range slices.Sorted(maps.Keys(t.faults)) {
		fmt.Fprintf(&text, "\n%4d  %s", t.faults[name], name)
	}
	if times := slices.Sorted(slices.Values(t.failovers)); len(times) > 0 {
		fmt.Fprintf(&text, "\nfrom a leader's kill to the first acknowledged send: median %v, worst %v",
			times[len(times)/2].Round(time.Millisecond), times[len(times)-1].Round(time.Millisecond))
	}
	return text.String()
}
