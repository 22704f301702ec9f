package grpc

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// Limit: Answers that are being delayed
func TestADelayEndsInTimeAndLeavesStreamsFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &Server{stopping: make(chan struct{})}
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		c, began := caller{ctx: ctx, conn: new(connection), client: &client{server: server}}, time.Now()
		for _, step := range []struct{ due, ends time.Duration }{{time.Second, time.Second}, {time.Hour, 2 * time.Second}} {
			if c.delay(began.Add(step.due)); time.Since(began) != step.ends {
				t.Errorf("%+v: it ended after %v", step, time.Since(began))
			}
		}

		c.ctx, began = t.Context(), time.Now()
		var calls sync.WaitGroup
		var answered atomic.Int64
		for range maxStreams {
			calls.Go(func() { c.delay(began.Add(time.Hour)); answered.Add(1) })
		}
		if synctest.Wait(); answered.Load() != maxStreams/2 {
			t.Errorf("%d were answered at once", answered.Load())
		}
		close(server.stopping)
		if calls.Wait(); time.Since(began) > 0 {
			t.Error("a stop had to wait")
		}
	})
}
