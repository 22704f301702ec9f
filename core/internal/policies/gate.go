package policies

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"
)

// lane is how much of the machine a plugin's calls may take.
type lane struct {
	inFlight, waiting int
	background        bool
}

var (
	liveLane  = lane{inFlight: 32, waiting: 16384}
	trialLane = lane{inFlight: 8, waiting: 1024, background: true}
)

// gate bounds the calls to one plugin, and those that wait their turn.
type gate struct {
	slots      chan struct{}
	waiting    atomic.Int64
	maxWaiting int64
}

func newGate(l lane) *gate {
	return &gate{slots: make(chan struct{}, l.inFlight), maxWaiting: int64(l.waiting)}
}

func (g *gate) enter(ctx context.Context, patience time.Duration) error {
	select {
	case g.slots <- struct{}{}:
		return nil
	default:
	}
	defer g.waiting.Add(-1)
	if g.waiting.Add(1) > g.maxWaiting {
		return fmt.Errorf("%w (the limit is %d)", ErrBusy, g.maxWaiting)
	}
	select {
	case g.slots <- struct{}{}:
		return nil
	case <-time.After(patience):
		return fmt.Errorf("%w (no turn within %v)", ErrBusy, patience)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (g *gate) leave() { <-g.slots }
