// Package histogram counts values in fixed buckets, for the metrics. To count one takes no lock and allocates nothing.
package histogram

import (
	"sync/atomic"
	"time"
)

// Histogram is safe for concurrent use. A nil one counts nothing.
type Histogram struct {
	start  time.Time
	bounds []int64
	counts []atomic.Uint64
	sum    atomic.Int64
}

// New takes the highest value of each bucket, in rising order. One more bucket takes the rest.
func New(bounds []int64) *Histogram {
	return &Histogram{start: time.Now(), bounds: bounds, counts: make([]atomic.Uint64, len(bounds)+1)}
}

// OfTimes returns a histogram for what takes anything from a tenth of a millisecond to seconds.
func OfTimes() *Histogram {
	const us, ms = int64(time.Microsecond), int64(time.Millisecond)
	return New([]int64{100 * us, 250 * us, 500 * us, ms, 2500 * us, 5 * ms, 10 * ms, 25 * ms, 50 * ms, 100 * ms, 250 * ms, 500 * ms, 1000 * ms, 2500 * ms, 10_000 * ms})
}

// Time counts a duration, in nanoseconds.
func (h *Histogram) Time(took time.Duration) { h.Add(1, int64(took)) }

// Add counts n values that add up to sum, each as their mean.
func (h *Histogram) Add(n int, sum int64) {
	if h == nil {
		return
	}
	bucket := 0
	for bucket < len(h.bounds) && sum > h.bounds[bucket]*int64(n) {
		bucket++
	}
	h.counts[bucket].Add(uint64(n))
	h.sum.Add(sum)
}

// Reading is what a Histogram has counted since Start.
type Reading struct {
	Start  time.Time
	Bounds []int64 // shared, and never changed
	Counts []uint64
	Count  uint64
	Sum    int64
}

// Read may miss, in Sum, a value that is being counted.
func (h *Histogram) Read() Reading {
	r := Reading{Start: h.start, Bounds: h.bounds, Counts: make([]uint64, len(h.counts)), Sum: h.sum.Load()}
	for i := range h.counts {
		r.Counts[i] = h.counts[i].Load()
		r.Count += r.Counts[i]
	}
	return r
}
