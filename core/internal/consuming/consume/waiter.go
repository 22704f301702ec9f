package consume

import (
	"sync/atomic"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/base/memory"
	"github.com/tidemarkmq/tidemark/core/internal/catalog/quota"
)

// waiter is a request that is tried again, on its connection's goroutine,
// whenever its group changes or something else wakes it. A spurious wake does no harm.
type waiter struct {
	session  *Session
	group    *group
	deadline time.Time
	// try reports whether the request is over, which it must be if last is true.
	// It copies group.wakes to seen each time that it consults the rules.
	try     func(last bool) bool
	cleanUp func()       // optional; runs when it is released
	turn    quota.Turn   // for one that reads messages
	claim   memory.Claim // likewise
	payer   *memory.Account
	paid    int // to payer, for the memory that it waits in

	seen   uint64
	parked bool
	timer  *time.Timer
	posted atomic.Bool
	task   func() // run, bound once
}

// await calls settled, with the group locked, until it returns true, and then calls done.
func (c *Session) await(g *group, timeout time.Duration, settled func(last bool) bool, done func()) {
	w := &waiter{session: c, group: g, deadline: time.Now().Add(timeout)}
	w.task = w.run
	w.try = func(last bool) (over bool) {
		g.locked(func() { over, w.seen = settled(last), g.wakes })
		if over {
			done()
		}
		return over
	}
	if !w.try(false) {
		w.park()
	}
}

// park has w tried again at the next change, or at its deadline.
func (w *waiter) park() {
	w.claim.Rest()
	if w.timer == nil {
		w.timer = time.AfterFunc(time.Until(w.deadline), w.Wake)
	} else {
		w.timer.Reset(time.Until(w.deadline))
	}
	if w.parked {
		return
	}
	w.parked = true
	w.session.waiters[w] = struct{}{}
	g := w.group
	g.mu.Lock()
	g.waiters[w] = struct{}{}
	missed := g.wakes != w.seen
	g.mu.Unlock()
	if missed {
		w.Wake()
	}
}

// Wake may be called from any goroutine.
func (w *waiter) Wake() {
	if w.posted.CompareAndSwap(false, true) {
		w.session.link.Post(w.task)
	}
}

func (w *waiter) run() {
	w.posted.Store(false)
	if !w.parked {
		return
	}
	if w.try(!time.Now().Before(w.deadline)) {
		w.release()
	} else {
		w.park()
	}
}

func (w *waiter) release() {
	if w.parked {
		w.parked = false
		w.timer.Stop()
		delete(w.session.waiters, w)
		w.group.mu.Lock()
		delete(w.group.waiters, w)
		w.group.mu.Unlock()
	}
	w.turn.Leave()
	w.claim.Release()
	if w.cleanUp != nil {
		w.cleanUp()
	}
}
