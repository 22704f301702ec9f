package limits

import (
	"slices"
	"testing"
)

// levels compares the median of a series' second quarter, by when caches have
// filled and retention is at work, with that of its last.
func levels(series []float64, slack float64) (early, late float64, ok bool) {
	median := func(part []float64) float64 { return slices.Sorted(slices.Values(part))[len(part)/2] }
	n := len(series)
	early, late = median(series[n/4:n/2]), median(series[3*n/4:])
	return early, late, late <= early*1.1+slack
}

func TestTheSoakTellsALeakFromASawtooth(t *testing.T) {
	var sawtooth, leak []float64
	for i := range 240 {
		level := float64(min(i, 40) + i%7)
		sawtooth, leak = append(sawtooth, level), append(leak, level+float64(i)/10)
	}
	if early, late, ok := levels(sawtooth, 2); !ok {
		t.Errorf("a sawtooth was taken for growth from %v to %v", early, late)
	}
	if early, late, ok := levels(leak, 2); ok {
		t.Errorf("growth from %v to %v passed", early, late)
	}
}
