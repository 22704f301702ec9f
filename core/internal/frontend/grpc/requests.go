package grpc

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	pb "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tidemarkmq/tidemark/core/internal/base/traffic"
)

// What bounds the memory that requests take. One that is not yet being read holds no more than its stream's window.
const (
	maxReading = 8       // requests that one connection has half read
	maxSending = 16      // times the largest request: the bodies of one connection that wait for the log
	maxRequest = 1 << 20 // any request but a send; and what a send may have besides the largest body
)

func connectionOf(ctx context.Context) *connection {
	from, _ := peer.FromContext(ctx)
	return from.AuthInfo.(*connection)
}

// service is the generated description, with each call guarded and timed.
func (s *Server) service() *grpc.ServiceDesc {
	desc := pb.MessagingService_ServiceDesc
	desc.Methods, desc.Streams = slices.Clone(desc.Methods), slices.Clone(desc.Streams)
	for i, method := range desc.Methods {
		desc.Methods[i].Handler = func(service any, ctx context.Context, read func(any) error, intercept grpc.UnaryServerInterceptor) (reply any, err error) {
			defer s.survive(&err)
			began := time.Now()
			reply, err = method.Handler(service, ctx, func(request any) error { return inTurn(ctx, read, request) }, intercept)
			s.timed(traffic.Call{Method: method.MethodName, Status: statusOf(reply)}, began, err)
			return reply, err
		}
	}
	for i, method := range desc.Streams {
		desc.Streams[i].Handler = func(service any, stream grpc.ServerStream) (err error) {
			defer s.survive(&err)
			if method.ClientStreams { // the telemetry stream, which lasts as long as its client
				return method.Handler(service, stream)
			}
			began, replies := time.Now(), &notingStatus{ServerStream: stream}
			err = method.Handler(service, readInTurn{replies})
			s.timed(traffic.Call{Method: method.StreamName, Status: replies.status, LongPoll: true}, began, err)
			return err
		}
	}
	return &desc
}

// survive is deferred, so that a fault in one call does not stop the broker.
func (s *Server) survive(err *error) {
	if cause := recover(); cause != nil {
		s.Logger.Error("a gRPC call panicked", "cause", cause, "stack", string(debug.Stack()))
		*err = status.Error(codes.Internal, "the broker failed; its log has the cause")
	}
}

// inTurn reads a request once its connection has room for that.
func inTurn(ctx context.Context, read func(any) error, request any) error {
	conn := connectionOf(ctx)
	if err := conn.reading.Acquire(ctx, 1); err != nil {
		return status.FromContextError(err).Err()
	}
	defer conn.reading.Release(1)
	return read(request)
}

type readInTurn struct{ grpc.ServerStream }

func (r readInTurn) RecvMsg(request any) error {
	return inTurn(r.Context(), r.ServerStream.RecvMsg, request)
}

// codec refuses a request that would take far more memory than its size, before that is allocated.
type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2(proto.Name)} }

func (c codec) Unmarshal(data mem.BufferSlice, request any) error {
	if data.Len() <= streamWindow {
		return c.CodecV2.Unmarshal(data, request)
	}
	if _, send := request.(*pb.SendMessageRequest); !send && data.Len() > maxRequest {
		return fmt.Errorf("the request has %d bytes, and the limit is %d", data.Len(), maxRequest)
	}
	whole := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer whole.Free()
	for rest, fields := whole.ReadOnlyData(), 0; len(rest) > 0; fields++ {
		_, _, size := protowire.ConsumeField(rest)
		if size < 0 {
			return protowire.ParseError(size)
		}
		if rest = rest[size:]; fields > 2*maxEntries {
			return fmt.Errorf("the request has more than %d entries, which is the limit", maxEntries)
		}
	}
	return c.CodecV2.Unmarshal(mem.BufferSlice{whole}, request)
}
