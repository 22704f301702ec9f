package main

import (
	"math"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

// collectWithin has Go's collector keep the process within budget, until stop. A limit from GOMEMLIMIT is left alone.
func collectWithin(budget int64) (stop func()) {
	if debug.SetMemoryLimit(-1) != math.MaxInt64 {
		return func() {}
	}
	ticker, stopped := time.NewTicker(time.Second), make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		defer debug.SetMemoryLimit(math.MaxInt64)
		defer ticker.Stop()
		needs := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
		for {
			metrics.Read(needs)
			debug.SetMemoryLimit(softLimit(budget, int64(needs[0].Value.Uint64()+needs[1].Value.Uint64())))
			select {
			case <-ticker.C:
			case <-stopped:
				return
			}
		}
	})
	return func() {
		close(stopped)
		running.Wait()
	}
}

// softLimit is a little below the budget, since Go may pass it for a moment. It gives way
// to what is live, such as a large catalog: otherwise the collector would never rest.
func softLimit(budget, live int64) int64 { return max(budget-budget/16, live+live/4) }
