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

// maxRequest bounds any request but a send, and what a send may have besides the largest body.
const maxRequest = 1 << 20

func connectionOf(ctx context.Context) *connection {
	from, _ := peer.FromContext(ctx)
	return from.AuthInfo.(*connection)
}

// service is the generated description, with each call guarded and timed.
func (s *Server) service() *grpc.ServiceDesc {
	desc := pb.MessagingService_ServiceDesc
	desc.Methods, desc.Streams = slices.Clone(desc.Methods), slices.Clone(desc.Streams)
	for i, method := range desc.Methods {
		desc.Methods[i].Handler = func(service any, ctx context.Context, _ func(any) error, intercept grpc.UnaryServerInterceptor) (reply any, err error) {
			defer s.survive(&err)
			began, conn := time.Now(), connectionOf(ctx)
			if err = conn.beginCall(ctx); err == nil {
				defer conn.endCall()
				in := newIntake(ctx, conn)
				defer in.recycle()
				reply, err = method.Handler(service, ctx, in.readOnce, intercept)
			}
			if s.timed(traffic.Call{Method: method.MethodName, Status: statusOf(reply)}, began, err); err != nil {
				return nil, err
			}
			return conn.encode(reply)
		}
	}
	for i, method := range desc.Streams {
		desc.Streams[i].Handler = func(service any, stream grpc.ServerStream) (err error) {
			defer s.survive(&err)
			began, conn := time.Now(), connectionOf(stream.Context())
			if err := conn.beginCall(stream.Context()); err != nil {
				return err
			}
			defer conn.endCall()
			counted := &countedStream{ServerStream: stream, in: intake{ctx: stream.Context(), conn: conn}, single: !method.ClientStreams}
			if method.ClientStreams { // the telemetry stream, which lasts as long as its client, and is read until that fails
				return method.Handler(service, counted)
			}
			defer counted.in.release()
			replies := &notingStatus{ServerStream: counted}
			err = method.Handler(service, replies)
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

// codec refuses a request that would take far more memory than its size, before that is allocated.
type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2(proto.Name)} }

// Marshal passes on what connection.encode has made.
func (c codec) Marshal(reply any) (mem.BufferSlice, error) {
	if encoded, ok := reply.(mem.Buffer); ok {
		return mem.BufferSlice{encoded}, nil
	}
	return c.CodecV2.Marshal(reply)
}

func (c codec) Unmarshal(data mem.BufferSlice, request any) error {
	if data.Len() <= streamWindow {
		return c.CodecV2.Unmarshal(data, request)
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
