package node

import (
	"context"
	"errors"
	"slices"
	"sync"
)

// parts is what has been started, to be stopped in reverse.
type parts struct{ stops []func() error }

// start takes each step in turn. If one fails, it stops what the others started.
func (p *parts) start(ctx context.Context, steps ...func(context.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return errors.Join(err, p.stop())
		}
	}
	return nil
}

func (p *parts) stop() (err error) {
	for _, stop := range slices.Backward(p.stops) {
		err = errors.Join(err, stop())
	}
	p.stops = nil
	return err
}

func (p *parts) onStop(stop func()) {
	p.stops = append(p.stops, func() error { stop(); return nil })
}

// run has work go on until the parts stop.
func (p *parts) run(work func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	var done sync.WaitGroup
	done.Go(func() { work(ctx) })
	p.onStop(func() {
		cancel()
		done.Wait()
	})
}
