package memory

import (
	"sync/atomic"
	"time"
)

// LookInterval is how often Stalls is to be called while the pool is in use.
const LookInterval = 500 * time.Millisecond

const (
	// A client stalls if it moves less than leastProgress, and not all that it owes, in this many looks.
	patience      = 8
	leastProgress = 128 << 10
	// It lags if it moves less than this from one look to the next, and not all that it owes.
	promptProgress = 2 << 20
	// It is prompt once it has moved this much without lagging, which is more than a socket's buffers take by themselves.
	promptAfter = 8 << 20
)

// pace is how fast an account's client moves the bytes that it holds memory for.
type pace struct {
	moved, laggedAt atomic.Int64

	// Only Stalls uses these. A goal is a value of moved.
	promptGoal, goal int64
	looks            int
}

// Moved counts n bytes that the client has sent, or taken.
func (p *pace) Moved(n int) { p.moved.Add(int64(n)) }

func (p *pace) isPrompt() bool { return p.moved.Load()-p.laggedAt.Load() >= promptAfter }

// Stalls reports whether the client keeps memory from others, and should be disconnected.
// owed is how many bytes it is up to the client to send, or to take. One goroutine may call it.
func (a *Account) Stalls(owed int64) bool {
	moved := a.moved.Load()
	if owed > 0 && moved < a.promptGoal {
		a.laggedAt.Store(moved)
	}
	a.promptGoal = moved + min(owed, promptProgress)
	if a.looks++; owed == 0 || moved >= a.goal {
		a.goal, a.looks = moved+min(owed, leastProgress), 0
	}
	return a.looks >= patience && a.held.Load() > a.free && a.pool.Wanted()
}
