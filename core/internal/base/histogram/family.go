package histogram

import (
	"maps"
	"sync"
	"sync/atomic"
)

// MaxMembers bounds a Family. Further keys are not counted.
const MaxMembers = 1000

// Family is a histogram for each key. Only the first use of a key takes a lock.
type Family[K comparable] struct {
	bounds  []int64
	members atomic.Pointer[map[K]*Histogram] // replaced, never changed
	adding  sync.Mutex
}

// NewFamily takes bounds as New does.
func NewFamily[K comparable](bounds []int64) *Family[K] {
	f := &Family[K]{bounds: bounds}
	f.members.Store(&map[K]*Histogram{})
	return f
}

// Find is nil for a key that Of has not been given.
func (f *Family[K]) Find(key K) *Histogram { return (*f.members.Load())[key] }

// Of returns a key's histogram, and makes it if there is room.
func (f *Family[K]) Of(key K) *Histogram {
	if members := *f.members.Load(); members[key] != nil || len(members) >= MaxMembers {
		return members[key]
	}
	f.adding.Lock()
	defer f.adding.Unlock()
	members := maps.Clone(*f.members.Load())
	if members[key] == nil && len(members) < MaxMembers {
		members[key] = New(f.bounds)
		f.members.Store(&members)
	}
	return members[key]
}

// All visits each key, in no order.
func (f *Family[K]) All(yield func(K, *Histogram) bool) { maps.All(*f.members.Load())(yield) }
