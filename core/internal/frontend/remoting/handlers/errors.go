package handlers

import (
	"errors"

	"github.com/tidemarkmq/tidemark/core/internal/broker"
	"github.com/tidemarkmq/tidemark/core/internal/frontend/remoting/transport"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

// responseCodes gives each kind of refusal its code. Producers try again after
// 1, 14, 16 and 17 (Java 5.x also after 2), and give up on the others.
var responseCodes = [...]remoting.Code{
	broker.Internal:       remoting.SystemError,
	broker.Denied:         remoting.NoPermission,
	broker.Invalid:        remoting.InvalidParameter,
	broker.NoTopic:        remoting.TopicNotExist,
	broker.Closed:         remoting.NoPermission,
	broker.OverLimit:      remoting.NoPermission,
	broker.Conflict:       remoting.IllegalOperation,
	broker.BadMessage:     remoting.MessageIllegal,
	broker.Failed:         remoting.SystemError,
	broker.NotFound:       remoting.QueryNotFound,
	broker.Unavailable:    remoting.ServiceNotAvailable,
	broker.BadFilter:      remoting.SubscriptionParseFailed,
	broker.NoGroup:        remoting.GroupNotExist,
	broker.NoSubscription: remoting.SubscriptionNotExist,
	broker.Busy:           remoting.SystemBusy,
	broker.Stale:          remoting.NoMessage,
	// No producer repeats a send by itself after this one. Java gives all its tries 3 seconds together, so it would give up on one that is stored.
	broker.Throttled: remoting.FlowControl,
}

// failer is a *transport.Request or a transport.Pending.
type failer interface {
	Fail(code remoting.Code, remark string, fields ...remoting.Field)
}

// fail answers a request with err's code and text. An error of no known kind is the broker's own fault, so it is logged too.
func (conn *connection) fail(to failer, request remoting.Code, err error) {
	conn.session.Refused(int(request), err)
	kind := broker.KindOf(err)
	code, remark := responseCodes[kind], err.Error()
	switch refusal, coded := errors.AsType[*remoting.Error](err); {
	case coded:
		code, remark = refusal.Code, refusal.Remark
	case errors.Is(err, remoting.ErrMalformed):
		code = remoting.InvalidParameter
	case errors.Is(err, transport.ErrBusy):
		code = remoting.SystemBusy
	case kind == broker.Internal && !errors.Is(err, transport.ErrClosed):
		conn.handlers.Logger.Error("a request failed", "client", conn.RemoteAddr(), "error", err)
	}
	to.Fail(code, remark)
}
