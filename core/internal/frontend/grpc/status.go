package grpc

import (
	"context"
	"errors"
	"fmt"
	"strings"

	pb "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"

	"github.com/tidemarkmq/tidemark/core/internal/broker"
)

// statusCodes gives each kind of refusal its code. SDKs know only some codes for each call, and report the others
// as unsupported, with the text. Producers try again after any; after 42900 they back off first,
// and push consumers repeat a receive within 20 ms, so that code is only for what passes by itself.
var statusCodes = map[broker.Kind]pb.Code{
	broker.Denied:         pb.Code_FORBIDDEN,
	broker.Invalid:        pb.Code_BAD_REQUEST,
	broker.NoTopic:        pb.Code_TOPIC_NOT_FOUND,
	broker.Closed:         pb.Code_FORBIDDEN,
	broker.OverLimit:      pb.Code_FORBIDDEN,
	broker.Stale:          pb.Code_INVALID_RECEIPT_HANDLE,
	broker.Conflict:       pb.Code_BAD_REQUEST,
	broker.BadMessage:     pb.Code_BAD_REQUEST,
	broker.Failed:         pb.Code_BAD_REQUEST,
	broker.NotFound:       pb.Code_NOT_FOUND,
	broker.Unavailable:    pb.Code_HA_NOT_AVAILABLE,
	broker.BadFilter:      pb.Code_ILLEGAL_FILTER_EXPRESSION,
	broker.NoGroup:        pb.Code_CONSUMER_GROUP_NOT_FOUND,
	broker.NoSubscription: pb.Code_BAD_REQUEST,
	broker.Busy:           pb.Code_TOO_MANY_REQUESTS,
	broker.Throttled:      pb.Code_TOO_MANY_REQUESTS,
}

// ok is shared by all replies, and never changes.
var ok = &pb.Status{Code: pb.Code_OK, Message: "OK"}

// refusal is an error with a code of its own.
type refusal struct {
	code pb.Code
	text string
}

func (r refusal) Error() string { return r.text }

func refuse(code pb.Code, format string, args ...any) error {
	return refusal{code, fmt.Sprintf(format, args...)}
}

// status gives the outcome of a call. An error of no known kind is the broker's own fault, so it is logged too.
func (c caller) status(err error) *pb.Status {
	if err == nil {
		return ok
	}
	code, known := statusCodes[broker.KindOf(err)]
	switch r, coded := errors.AsType[refusal](err); {
	case coded:
		code = r.code
	case errors.As(err, new(unknown)):
		code = pb.Code_UNAUTHORIZED
	case errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded):
		code = pb.Code_REQUEST_TIMEOUT
	case !known:
		code = pb.Code_INTERNAL_SERVER_ERROR
		c.client.server.Logger.Error("a gRPC call failed", "client", c.client.RemoteAddr(), "error", err)
	}
	if c.client != nil {
		c.client.session.Refused(int(code), err)
	}
	return &pb.Status{Code: code, Message: text(err.Error())}
}

// text makes s fit for a protobuf string. One that is not UTF-8 would fail its whole reply.
func text(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
