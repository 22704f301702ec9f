package transport

import (
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/base/traffic"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

var epoch = time.Now()

// uptime reads only the monotonic clock, at half the cost of time.Now.
func uptime() time.Duration { return time.Since(epoch) }

// count notes the time since the read that brought the request. Codes that have no name count as one, since a client can send any.
func (p Pending) count(response remoting.Code) {
	requests := p.conn.server.options.Requests
	if requests == nil {
		return
	}
	e := traffic.Exchange{Request: int32(p.code), Response: int16(response), LongPoll: p.kind == held}
	switch {
	case p.dropped:
		e.Response, e.Result = int16(remoting.SystemError), traffic.Cancelled
	case p.oneway:
		e.Result = traffic.Oneway
	case p.conn.closed.Load():
		e.Result = traffic.Cancelled
	}
	h := requests.Remoting.Find(e)
	if h == nil {
		request, response := Names(e)
		if request == remoting.Unnamed {
			e.Request = -1
		}
		if response == remoting.Unnamed {
			e.Response = -1
		}
		h = requests.Remoting.Of(e)
	}
	h.Time(uptime() - p.arrived)
}

// Names gives what the metrics call an exchange's codes.
func Names(e traffic.Exchange) (request, response string) {
	return remoting.Code(e.Request).RequestName(), remoting.Code(e.Response).ResponseName()
}
