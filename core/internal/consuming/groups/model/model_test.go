package model

import (
	"bytes"
	"flag"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidemarkmq/tidemark/pluginapi"
	"github.com/tidemarkmq/tidemark/plugins/policy-legacy/legacy"
)

var (
	oneSeed   = flag.Uint64("seed", 0, "replay this seed alone, and print each step")
	firstSeed = flag.Uint64("from", 1, "the first seed")
	seedCount = flag.Uint64("seeds", 600, "how many seeds to run")
	mostFails = flag.Int64("failures", 1, "stop once this many seeds have failed")
)

func TestMain(m *testing.M) {
	if flag.Parse(); testing.Short() {
		*seedCount = 60
	}
	m.Run()
}

func TestPromises(t *testing.T) {
	if *oneSeed != 0 {
		if _, v := run(*oneSeed, os.Stdout, nil); v != nil {
			t.Fatalf("seed %d: %s: %s", *oneSeed, v.breach, v.detail)
		}
		return
	}
	t.Logf("seeds %d to %d", *firstSeed, *firstSeed+*seedCount-1)
	var (
		taken     atomic.Uint64
		failures  atomic.Int64
		workers   sync.WaitGroup
		mu        sync.Mutex
		decisions = map[string]int{}
	)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for n := taken.Add(1); n <= *seedCount && failures.Load() < *mostFails; n = taken.Add(1) {
				seed := *firstSeed + n - 1
				s, v := run(seed, nil, nil)
				if v != nil {
					failures.Add(1)
					t.Errorf("-seed %d: %s: %s\n%+v", seed, v.breach, v.detail, s.scenario)
				}
				mu.Lock()
				for what, count := range s.decisions {
					decisions[what] += count
				}
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	t.Log(decisions)
	for _, what := range []string{
		"start moved", "start chosen", "correct moved", "commit moved", "commit ignored",
		"merge planned", "reset moved", "reset deleted", "expire moved",
	} {
		if decisions[what] == 0 && *seedCount >= 200 && !t.Failed() {
			t.Errorf("no run made the decision %q, so the model no longer reaches it", what)
		}
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	for seed := uint64(1); seed <= 10; seed++ {
		var first, again bytes.Buffer
		_, _ = run(seed, &first, nil)
		_, _ = run(seed, &again, nil)
		if first.Len() == 0 || !bytes.Equal(first.Bytes(), again.Bytes()) {
			t.Fatalf("seed %d gave two different runs", seed)
		}
	}
}

// Each of legacy's three answers brings back an incident. They are put in one at a time, so that none hides another.
func TestLegacyIsCaught(t *testing.T) {
	old := must(legacy.New(legacy.Options{RecentBytes: 1 << 30}))
	for _, c := range []struct {
		name string
		use  func(*pluginapi.Policy)
		want breach
	}{
		{"a new group replays the backlog", func(p *pluginapi.Policy) { p.ResolveStart = old.ResolveStart }, replayed},
		{"a lost query rewinds a queue", func(p *pluginapi.Policy) { p.Recover = old.Recover }, rewound},
		{"members that disagree lose messages", func(p *pluginapi.Policy) { p.Merge = old.Merge }, neverArrived},
	} {
		t.Run(c.name, func(t *testing.T) {
			for seed := uint64(1); seed <= 300; seed++ {
				if _, v := run(seed, nil, func(s *sim) { c.use(&s.policy) }); v != nil && v.breach == c.want {
					t.Logf("seed %d: %s", seed, v.detail)
					return
				}
			}
			t.Errorf("no seed showed that %s", c.want)
		})
	}
}
