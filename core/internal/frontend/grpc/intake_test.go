package grpc_test

import (
	"strings"
	"testing"

	pb "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/status"
)

func TestACompressedCallIsHeldToTheSameLimit(t *testing.T) {
	r := startWithTopic(t, 1)
	c := r.client()
	for size, want := range map[int]codes.Code{100 << 10: codes.OK, 6 << 20: codes.ResourceExhausted} {
		request := &pb.SendMessageRequest{Messages: []*pb.Message{newMessage("t", strings.Repeat("x", size))}}
		if _, err := c.SendMessage(c.ctx(), request, grpc.UseCompressor(gzip.Name)); status.Code(err) != want {
			t.Errorf("%d bytes: got %v, want %v", size, err, want)
		}
	}
	if stored := r.stored("t", 0); len(stored) != 1 || len(stored[0].Body) != 100<<10 {
		t.Errorf("%d messages are stored", len(stored))
	}
}
