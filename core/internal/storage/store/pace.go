package store

import (
	"runtime"
	"time"
)

// Reading what is not in the page cache stalls a thread in a page fault, which Go's
// scheduler cannot see: meanwhile nobody may be looking at the network. So while
// messages are arriving, a scan has another thread look, and rests once it has stalled, while the kernel reads ahead.
const (
	liveFor    = 100 // milliseconds after a message was stored
	stallAt    = 50 * time.Microsecond
	restAt     = 300 * time.Microsecond
	restFactor = 3
	maxRest    = 20 * time.Millisecond
)

// isLive reports whether messages are arriving.
func (s *Store) isLive() bool { return s.opts.Now().UnixMilli()-s.lastQueued.Load() < liveFor }

// beforeStall comes before each read that may stall, and gives the time.
func (rd *reader) beforeStall() time.Time {
	if !rd.relieved {
		runtime.Gosched() // which wakes an idle processor, to wait for the network
		rd.relieved = true
	}
	return time.Now()
}

func (rd *reader) rest(began time.Time) {
	if rest := rd.stalls.note(time.Since(began)); rest > 0 {
		time.Sleep(rest)
		rd.relieved = false // the thread that woke it may be the one that was waiting
	}
}

// stalls adds up the time that reads have lost.
type stalls time.Duration

// note counts one read, and returns how long to rest.
func (s *stalls) note(took time.Duration) (rest time.Duration) {
	if took >= stallAt {
		*s += stalls(took)
	}
	if time.Duration(*s) >= restAt {
		rest, *s = min(restFactor*time.Duration(*s), maxRest), 0
	}
	return rest
}
