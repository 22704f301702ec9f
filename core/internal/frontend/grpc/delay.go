package grpc

import "time"

// maxDelayed is how many of a connection's sends may wait for their quota. The other streams are left for
// heartbeats, acknowledgements and the ends of transactions, which a client would hold back behind them.
const maxDelayed = maxStreams / 2

// delay keeps a call until due, if that is not zero. It ends early rather than let the
// client give up on a message that is stored, which it would then send again.
func (c caller) delay(due time.Time) {
	if due.IsZero() {
		return
	}
	defer c.conn.delayed.Add(-1)
	if c.conn.delayed.Add(1) > maxDelayed {
		return
	}
	wait := time.Until(due)
	if deadline, has := c.ctx.Deadline(); has {
		wait = min(wait, time.Until(deadline)-lastAnswer)
	}
	select {
	case <-time.After(wait):
	case <-c.ctx.Done():
	case <-c.client.server.stopping:
	}
}
