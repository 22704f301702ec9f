package consume

import (
	"fmt"

	"github.com/tidemarkmq/tidemark/core/internal/base/memory"
)

const (
	// heldCost is the memory of a pull or a receive that waits, with its timer and the front end's part.
	heldCost = 2 << 10
	// recordCost is about what a message takes in a reply beyond its payload.
	recordCost = 128
)

var errCannotWait = fmt.Errorf("%w: the broker has no memory for another request that waits; see memory.budget", ErrTryAgain)

// Memory is what a pull or a receive draws on. The zero value has no limits.
type Memory struct {
	Tab *memory.Tab
	// Keeps is how much the request keeps alive that nobody else accounts for, such as a filter of its own.
	Keeps int
}

// drawOn must come before w's first try.
func (w *waiter) drawOn(m Memory) {
	if w.claim.Account, w.claim.Waker = nil, w; m.Tab != nil {
		w.claim.Account = &m.Tab.Replies
	}
}

// pay reports whether there is memory for w to wait in.
func (w *waiter) pay(m Memory) bool {
	if due := heldCost + m.Keeps - w.paid; m.Tab != nil && due > 0 {
		if !m.Tab.Waiting.Take(due) {
			return false
		}
		w.payer, w.paid = &m.Tab.Waiting, w.paid+due
	}
	return true
}

// refund gives back what w has paid beyond keep.
func (w *waiter) refund(keep int) {
	if w.paid > keep {
		w.payer.Release(w.paid - keep)
		w.paid = keep
	}
}

// makeRoom reports whether a reply may take so many bytes in all. For its first message it waits in line, and is woken.
func (w *waiter) makeRoom(bytes, messages int) bool {
	if bytes += (messages + 1) * recordCost; messages > 0 {
		return w.claim.Stretch(bytes)
	}
	return w.claim.Reach(bytes)
}

// Fits implements store.Room. The store's copy counts as well as the reply's.
func (p *pull) Fits(size int) bool { return p.hasPlace(size) && p.makeRoom(p.bytes+2*size, p.count) }

// Fits implements store.Room, likewise.
func (p *receive) Fits(size int) bool { return p.makeRoom(p.bytes+2*size, len(p.given)) }
