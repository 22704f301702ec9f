package transport

import (
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/base/traffic"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

var epoch = time.Now()

// uptime reads only the monotonic clock, at half the cost of time.Now.
func uptime() time.Duration { return time.Since(epoch) }

// count notes the time since the read that brought the request.
func (p Pending) count(response remoting.Code) {
	e := traffic.Exchange{Request: p.code, Response: int16(response), LongPoll: p.kind == held}
	switch {
	case p.dropped:
		e.Response, e.Result = int16(remoting.SystemError), traffic.Cancelled
	case p.oneway:
		e.Result = traffic.Oneway
	case p.conn.closed.Load():
		e.Result = traffic.Cancelled
	}
	p.conn.server.options.Requests.Exchanged(e, uptime()-p.arrived)
}
