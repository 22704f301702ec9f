package policies

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/base/histogram"
	"github.com/tidemarkmq/tidemark/internal/config"
)

// State is whether a plugin can answer.
type State string

// The states of a plugin.
const (
	Idle     State = "idle" // it starts on demand
	Starting State = "starting"
	Running  State = "running"
	Down     State = "down" // it is waiting to be started again
)

// Status is how one configured policy is doing. For one that gives real
// answers, it leaves out the process that serves its trials.
type Status struct {
	Name    string
	Builtin string
	Command []string
	Roles   []string // of "default", "rule", "shadow" and "fallback"
	State   State

	// These are set while it runs.
	Plugin  string // what it calls itself
	Version string
	Offers  []string
	PID     int
	Since   time.Time

	// These count from the broker's start, through reloads.
	Restarts    int // after faults
	Calls       int64
	Failures    int64
	LastError   string
	LastErrorAt time.Time
	RecoveredAt time.Time     // when it first answered, or was started again, after LastError; zero until then
	Relapses    []time.Time   // the last few times that it failed after it had recovered, oldest first
	LatencyP50  time.Duration // of the last 256 calls that reached it
	LatencyP99  time.Duration
	Latencies   histogram.Reading // of all those calls
}

// List describes every configured policy, sorted by name.
func (h *Host) List() []Status {
	g := h.inForce()
	var list []Status
	for _, name := range slices.Sorted(maps.Keys(g.trial)) {
		s, policy := g.trial[name], g.cfg.Policy
		live := g.live[name] != nil && g.live[name].pinned
		if live {
			s = g.live[name]
		}
		st := s.status()
		st.Roles = chosen(map[string]bool{
			"default":  policy.Use == name,
			"rule":     slices.ContainsFunc(policy.Rules, func(r config.Rule) bool { return r.Use == name }),
			"shadow":   slices.Contains(policy.Shadows(), name),
			"fallback": live && !g.inForce[name],
		})
		list = append(list, st)
	}
	return list
}

func chosen(set map[string]bool) []string {
	maps.DeleteFunc(set, func(_ string, in bool) bool { return !in })
	return slices.Sorted(maps.Keys(set))
}

func (s *supervisor) status() Status {
	st := s.tally.status()
	st.Name, st.Builtin, st.Command = s.name, s.spec.Builtin, slices.Clone(s.spec.Command)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch in := s.current; {
	case in != nil && in.Err() == nil:
		st.State, st.Plugin, st.Version, st.PID, st.Since = Running, in.Description.Name, in.Description.Version, in.PID(), in.since
		st.Offers = chosen(map[string]bool{
			resolveStartCall.method: in.Offers.ResolveStart, startFilterCall.method: in.Offers.StartFilter,
			recoverCall.method: in.Offers.Recover, mergeCall.method: in.Offers.Merge, admitCall.method: in.Offers.Admit,
			retainCall.method: in.Offers.Retain,
		})
	case in != nil || s.down != nil:
		st.State, st.RecoveredAt = Down, time.Time{}
	case s.starting:
		st.State = Starting
	default:
		st.State = Idle
	}
	return st
}

// tally is what has happened to a plugin, over all of its processes.
type tally struct {
	mu        sync.Mutex
	counts    Status
	latencies []time.Duration // a ring once it is full
	next      int
	times     *histogram.Histogram
}

const (
	latencyWindow = 256
	// KeptRelapses is the most that a Status lists.
	KeptRelapses = 3
)

// called notes a call that reached the plugin.
func (t *tally) called(took time.Duration, err error) {
	if err != nil {
		t.fault(err)
	} else {
		t.works()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts.Calls++; err != nil {
		t.counts.Failures++
	}
	if len(t.latencies) < latencyWindow {
		t.latencies = append(t.latencies, 0)
	}
	t.times.Time(took)
	t.latencies[t.next] = took
	t.next = (t.next + 1) % latencyWindow
}

// refused notes a call that the plugin had no fair chance to answer, and returns err.
func (t *tally) refused(err error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts.Calls++
	t.counts.Failures++
	return err
}

func (t *tally) fault(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := &t.counts
	if !c.RecoveredAt.IsZero() {
		c.Relapses = append(slices.Clone(c.Relapses[max(len(c.Relapses)+1-KeptRelapses, 0):]), time.Now())
	}
	c.LastError, c.LastErrorAt, c.RecoveredAt = err.Error(), time.Now(), time.Time{}
}

// works notes a sign that the last fault, if any, is over.
func (t *tally) works() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts.LastError != "" && t.counts.RecoveredAt.IsZero() {
		t.counts.RecoveredAt = time.Now()
	}
}

func (t *tally) restarted() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts.Restarts++
}

func (t *tally) status() Status {
	t.mu.Lock()
	defer t.mu.Unlock()
	st := t.counts
	st.Latencies = t.times.Read()
	if sorted := slices.Sorted(slices.Values(t.latencies)); len(sorted) > 0 {
		st.LatencyP50, st.LatencyP99 = sorted[len(sorted)/2], sorted[len(sorted)*99/100]
	}
	return st
}
