package memory

import (
	"container/list"
	"math"
	"sync"
	"sync/atomic"
)

// Pool is memory for one purpose, over all connections.
type Pool struct {
	size int64
	open int64 // the part that anybody may ask for. The rest is for the lanes, and for what cannot be refused
	used atomic.Int64

	queued atomic.Int64 // accounts in the lanes
	mu     sync.Mutex   // nothing is called while it is held
	lanes  [laneCount]lane
}

func newPool(size, open int64) *Pool {
	p := &Pool{size: size, open: open}
	p.lanes[smallLane].reserve, p.lanes[promptLane].reserve = (size-open)/4, (size-open)/2
	return p
}

// Size is the pool's share of the budget.
func (p *Pool) Size() int64 { return p.size }

// Used is how much the accounts hold beyond their allowances.
func (p *Pool) Used() int64 { return p.used.Load() }

// Wanted reports whether anybody is held up for lack of room.
func (p *Pool) Wanted() bool { return p.queued.Load() > 0 || p.Overdrawn() }

// Overdrawn reports whether what was added without asking has filled the whole pool.
func (p *Pool) Overdrawn() bool { return p.used.Load() > p.size }

// Account returns an account with no allowance.
func (p *Pool) Account() *Account { return &Account{pool: p} }

// Account is what one holder has of a Pool. Any goroutine may use it.
type Account struct {
	pool *Pool
	free int64 // its allowance
	held atomic.Int64
	pace

	watched atomic.Bool // it has claims that wait, or has borrowed
	// The pool's mu guards these.
	claims   list.List
	lane     *lane // that it is in, at place
	place    *list.Element
	borrowed [laneCount]int64
}

// Add counts n bytes whether or not there is room.
func (a *Account) Add(n int) { a.add(int64(n)) }

// add returns by how much the pool's use has changed.
func (a *Account) add(n int64) int64 {
	now := a.held.Add(n)
	change := max(now, a.free) - max(now-n, a.free)
	if change != 0 {
		a.pool.used.Add(change)
	}
	return change
}

// Take counts n bytes if there is room. It is for a pool in which nobody waits.
func (a *Account) Take(n int) bool { return a.takeBelow(int64(n), a.pool.open) }

// TakeSpare counts n bytes if the pool stays calm: half empty, with nobody waiting.
func (a *Account) TakeSpare(n int) bool {
	return a.pool.queued.Load() == 0 && a.takeBelow(int64(n), a.pool.open/2)
}

func (a *Account) takeBelow(n, limit int64) bool {
	if a.held.Load()+n > a.free && a.pool.used.Load()+n > limit {
		return false
	}
	if a.add(n) > 0 && a.pool.used.Load() > limit { // another was quicker
		a.Release(int(n))
		return false
	}
	return true
}

// Release gives n bytes back. It may wake a Claim, so the caller must hold no lock that a Waker takes.
func (a *Account) Release(n int) {
	if n > 0 && (a.add(-int64(n)) != 0 && a.pool.queued.Load() > 0 || a.watched.Load()) {
		a.settle(func() {})
	}
}

// Overdrawn reports whether a is past its allowance, in a pool that is overdrawn.
func (a *Account) Overdrawn() bool { return a.held.Load() > a.free && a.pool.Overdrawn() }

// Close gives back all that a holds. Whatever it adds or releases later is not counted.
func (a *Account) Close() {
	if over := a.held.Swap(math.MinInt64/2) - a.free; over > 0 {
		a.pool.used.Add(-over)
	}
	if a.pool.queued.Load() > 0 || a.watched.Load() {
		a.settle(func() {})
	}
}
