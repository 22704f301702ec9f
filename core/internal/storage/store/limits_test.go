package store

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// Limit: Free space needed for new messages
// Limit: Free space needed for state
func TestEachFloorHoldsExactly(t *testing.T) {
	var free atomic.Int64
	free.Store(64 << 20)
	s := open(t, Options{MinFreeBytes: 1, Free: func(*os.File) (int64, error) { return free.Load(), nil }})
	needs := func(floor int64, e Entry) {
		t.Helper()
		size, _, _ := e.check()
		for _, short := range []int64{1, 0} {
			free.Store(floor + size - short)
			s.measureFree()
			if _, err := s.Write(e); errors.Is(err, ErrDiskFull) != (short > 0) {
				t.Fatalf("%d short of %d: %v", short, floor, err)
			}
		}
	}
	plain, parked := Entry{Messages: []Message{{Queue: s.Queue("t", 0)}}}, make([]byte, 1<<20-endOverhead)
	needs(32<<20, plain)
	needs(33<<20, Entry{Messages: []Message{{Park: "p", Payload: parked}}})
	needs(33<<20, plain)
	needs(16<<20, Entry{Changes: []Change{{Key: "k", Value: []byte{1}}}})
}

// whileStuck plays a case in which nothing is written. What it starts with waiting ends once writing goes on.
func whileStuck(t *testing.T, play func(t *testing.T, s *Store, waiting *sync.WaitGroup)) {
	synctest.Test(t, func(t *testing.T) {
		var waiting sync.WaitGroup
		defer waiting.Wait()
		s, stuck := open(t, Options{}), make(chan struct{})
		defer close(stuck)
		must(t, s.Append(Entry{Changes: []Change{{Key: "k", Value: []byte{1}}}}, WaiterFunc(func([]Placement, error) { <-stuck })))
		time.Sleep(time.Second)
		play(t, s, &waiting)
	})
}

// Limit: Data waiting to be written
func TestSendsWaitForTheLog(t *testing.T) {
	whileStuck(t, func(t *testing.T, s *Store, waiting *sync.WaitGroup) {
		var taken atomic.Int64
		waiting.Go(func() {
			for range 20 {
				if s.Append(Entry{Messages: []Message{{Queue: s.Queue("t", 0), Payload: make([]byte, 64<<10)}}}, nil) == nil {
					taken.Add(64 << 10)
				}
			}
		})
		if synctest.Wait(); taken.Load() != 1<<20 {
			t.Errorf("it took %d bytes", taken.Load())
		}
	})
}

// Limit: State waiting for a checkpoint
func TestParkingWaitsForACheckpoint(t *testing.T) {
	s := open(t, Options{})
	s.checkpointMu.Lock()
	resume := sync.OnceFunc(s.checkpointMu.Unlock)
	defer resume()
	park := Entry{Messages: []Message{{Park: "p"}}}
	write(t, s, Entry{Changes: []Change{{Key: "most", Value: make([]byte, 8<<20-4096)}}})
	write(t, s, park)
	write(t, s, Entry{Changes: []Change{{Key: "rest", Value: make([]byte, 4096)}}})
	parked := make(chan error, 1)
	go func() { parked <- s.Append(park, nil) }()
	for range 100 {
		send(t, s.Queue("t", 0), nil)
	}
	if len(parked) > 0 {
		t.Error("a message was parked past the limit")
	}
	resume()
	must(t, <-parked)
}
