package handlers

import (
	"strings"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/broker"
	"github.com/tidemarkmq/tidemark/core/internal/frontend/remoting/transport"
	"github.com/tidemarkmq/tidemark/internal/message"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

// pauseFor is how long a request, and all behind it, is left unread. That holds a user to
// its send rate where a refusal will not do: for a failed message, and for a one-way send.
func (conn *connection) pauseFor(who broker.Caller, req *transport.Request) time.Duration {
	if !who.LimitsSends() {
		return 0
	}
	var topic string
	switch req.Code {
	case remoting.SendBack:
		return who.Wait(true)
	case remoting.SendMessage, remoting.SendReplyMessage:
		topic = longSendFields.topic
	case remoting.SendMessageV2, remoting.SendReplyMessageV2, remoting.SendBatchMessage:
		topic = shortSendFields.topic
	default:
		return 0
	}
	if oneway := conn.waitsUnread(req); oneway || strings.HasPrefix(nameIn(req, topic), message.RetryPrefix) {
		return who.Wait(!oneway)
	}
	return 0
}

// waitsUnread reports whether a send is one-way, so that nobody would hear of its refusal, and its connection
// can be paused. A consumer's cannot: its heartbeats, commits and locks would time out behind the sends.
func (conn *connection) waitsUnread(req *transport.Request) bool {
	return req.IsOneway() && !conn.session.Consumes() && conn.vip.main == nil
}
