package histogram

import (
	"slices"
	"sync"
	"testing"
)

func TestABucketIncludesItsBound(t *testing.T) {
	h := New([]int64{10, 100})
	for _, value := range []int64{0, 10, 11, 100, 101} {
		h.Add(1, value)
	}
	h.Add(3, 31) // each is a little over 10
	if r := h.Read(); !slices.Equal(r.Counts, []uint64{2, 5, 1}) || r.Count != 8 || r.Sum != 253 {
		t.Errorf("got %+v", r)
	}
}

func TestAFamilyLosesNothingAndIsBounded(t *testing.T) {
	const workers = 4
	f := NewFamily[int]([]int64{1})
	var all sync.WaitGroup
	for range workers {
		all.Go(func() {
			for key := range MaxMembers + 10 {
				f.Of(key).Add(1, 1)
			}
		})
	}
	all.Wait()
	members := 0
	for key, h := range f.All {
		if members++; h.Read().Count != workers {
			t.Errorf("key %d has %d values", key, h.Read().Count)
		}
	}
	if members != MaxMembers {
		t.Errorf("there are %d members", members)
	}
}
