package bench

import (
	"math"
	"math/bits"
	"time"
)

// precision is the number of bits kept of each duration, for an error under 2%.
const precision = 7

// Histogram counts durations in buckets that widen as the durations grow.
type Histogram struct {
	buckets []int64
	count   int64
}

// Add counts one duration.
func (h *Histogram) Add(d time.Duration) {
	micros := uint64(max(d.Microseconds(), 0))
	shift := max(bits.Len64(micros)-precision, 0)
	h.addTo(shift<<precision|int(micros>>shift), 1)
}

func (h *Histogram) addTo(bucket int, n int64) {
	if missing := bucket + 1 - len(h.buckets); missing > 0 {
		h.buckets = append(h.buckets, make([]int64, missing)...)
	}
	h.buckets[bucket] += n
	h.count += n
}

// Merge adds the counts of another.
func (h *Histogram) Merge(other *Histogram) {
	for bucket, n := range other.buckets {
		h.addTo(bucket, n)
	}
}

// Quantile returns the duration that a share q of those added do not exceed.
func (h *Histogram) Quantile(q float64) time.Duration {
	rank := int64(math.Ceil(q * float64(h.count)))
	for bucket, n := range h.buckets {
		if rank -= n; rank <= 0 {
			return time.Duration(bucket&(1<<precision-1)) << (bucket >> precision) * time.Microsecond
		}
	}
	return 0
}
