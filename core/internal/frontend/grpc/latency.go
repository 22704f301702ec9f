package grpc

import (
	"time"

	pb "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"
	"google.golang.org/grpc"

	"github.com/tidemarkmq/tidemark/core/internal/base/traffic"
)

// timed counts a call that has ended. With err, the client got no status of RocketMQ's.
func (s *Server) timed(call traffic.Call, began time.Time, err error) {
	if err != nil {
		call.Status, call.Result = int32(pb.Code_CODE_UNSPECIFIED), traffic.Cancelled
	}
	s.Traffic.Requests.GRPC.Of(call).Time(time.Since(began))
}

// statusOf is unspecified for a reply that has none.
func statusOf(reply any) int32 {
	if r, ok := reply.(interface{ GetStatus() *pb.Status }); ok {
		return int32(r.GetStatus().GetCode())
	}
	return int32(pb.Code_CODE_UNSPECIFIED)
}

// notingStatus remembers the status among a stream's replies.
type notingStatus struct {
	grpc.ServerStream
	status int32
}

func (n *notingStatus) SendMsg(reply any) error {
	if status := statusOf(reply); status != int32(pb.Code_CODE_UNSPECIFIED) {
		n.status = status
	}
	return n.ServerStream.SendMsg(reply)
}
