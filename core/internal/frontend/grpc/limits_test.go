package grpc_test

import (
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	pb "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	mt "github.com/tidemarkmq/tidemark/core/internal/testing/messagingtest"
)

// called is c under another client id, on the same connection.
func (c *sdk) called(id string) *sdk {
	return &sdk{c.rig, c.MessagingServiceClient, c.conn, []string{"x-mq-client-id", id}}
}

// Limit: A body
// Limit: A message's own properties
// Limit: A message group; a message id
// Limit: Messages in one send, receipts in one ack
// Limit: Invisible time
func TestEachLimitHoldsExactly(t *testing.T) {
	r := startWithTopic(t, 1)
	c, text := r.member(), func(n int) string { return strings.Repeat("x", n) }
	send := func(messages ...*pb.Message) *pb.Status { return c.trySend(messages...).Status }
	with := func(properties map[string]string) *pb.Status {
		m := newMessage("t", "body")
		m.UserProperties = properties
		return send(m)
	}
	for _, limit := range []struct {
		most int
		past pb.Code
		try  func(n int) *pb.Status
	}{
		{4 << 20, 41301, func(n int) *pb.Status { return send(newMessage("t", text(n))) }},
		{16 << 10, 43101, func(n int) *pb.Status { return with(map[string]string{"k": text(n - 1)}) }},
		{128, 43101, func(n int) *pb.Status {
			properties := map[string]string{}
			for i := range n {
				properties[fmt.Sprint("k", i)] = "v"
			}
			return with(properties)
		}},
		{64, 40006, func(n int) *pb.Status { return send(newMessage("t", "body", inGroup(text(n)))) }},
		{255, 40009, func(n int) *pb.Status {
			return send(newMessage("t", "body", func(sys *pb.SystemProperties) { sys.MessageId = text(n) }))
		}},
		{1024, 40000, func(n int) *pb.Status { return send(slices.Repeat([]*pb.Message{newMessage("t", text(100))}, n)...) }},
		{12 * 3600, 40011, func(n int) *pb.Status {
			return c.receiveStatus(func(r *receiving) { r.InvisibleDuration = durationpb.New(time.Duration(n) * time.Second) })
		}},
	} {
		r.want(limit.try(limit.most), pb.Code_OK, "")
		r.want(limit.try(limit.most+1), limit.past, "")
	}
	r.want(send(newMessage("t", "")), 41302, "")

	var receipts []string
	for len(receipts) < 1024 {
		c.send(newMessage("t", "body"))
		for _, m := range c.receive(func(r *receiving) { r.BatchSize = int32(1024 - len(receipts)) }) {
			receipts = append(receipts, handle(m))
		}
	}
	r.want(c.ack("g", append(receipts, receipts[0])...).Status, 40000, "1024")
	r.want(c.ack("g", receipts...).Status, pb.Code_OK, "")
}

// Limit: A call's headers; a client id
// Limit: A send, also once its bodies are unpacked
// Limit: Any other request
func TestTheSizeOfACall(t *testing.T) {
	r := startWithTopic(t, 1)
	c, text := r.client(), func(n int) string { return strings.Repeat("x", n) }
	r.want(c.called(text(1024)).route("t").Status, pb.Code_OK, "")
	r.want(c.called(text(1025)).route("t").Status, 40017, "1024")
	for size, fits := range map[int]bool{15 << 10: true, 16 << 10: false} { // beside the headers that gRPC adds
		if _, err := c.Heartbeat(metadata.AppendToOutgoingContext(c.ctx(), "padding", text(size)), &pb.HeartbeatRequest{}); (err == nil) != fits {
			t.Errorf("a header of %d bytes: %v", size, err)
		}
	}
	for over, want := range []codes.Code{codes.OK, codes.ResourceExhausted} {
		rest := newMessage("t", text(1<<19))
		send := &pb.SendMessageRequest{Messages: []*pb.Message{newMessage("t", text(4<<20)), rest}}
		rest.Body = []byte(text(len(rest.Body) + 5<<20 + over - proto.Size(send)))
		if reply, err := c.SendMessage(c.ctx(), send); status.Code(err) != want || err == nil && reply.Status.Code != pb.Code_OK {
			t.Errorf("a send of %d bytes: %v, %v", proto.Size(send), reply, err)
		}
		unpacked := c.trySend(gzipped(t, "t", text(4<<20)), gzipped(t, "t", text(1<<20+over)))
		r.want(unpacked.Entries[1].Status, []pb.Code{pb.Code_OK, 41301}[over], "")

		other := &pb.QueryRouteRequest{Topic: named(text(1 << 19))}
		other.Topic.Name = text(1<<19 + 1<<20 + over - proto.Size(other))
		if _, err := c.QueryRoute(c.ctx(), other); (err != nil) != (over > 0) {
			t.Errorf("a request of %d bytes: %v", proto.Size(other), err)
		}
	}
}

// Limit: A compressed body that is unpacked for a consumer
func TestUnpackingLimit(t *testing.T) {
	r := startWithTopic(t, 1)
	c := r.member()
	for size, readable := range map[int]bool{16 << 20: true, 16<<20 + 1: false} {
		var packed bytes.Buffer
		w := zlib.NewWriter(&packed)
		_, err := w.Write(make([]byte, size))
		mt.Must(t, errors.Join(err, w.Close()))
		r.sendByRemoting("t", 1, 1, "", packed.Bytes())
		if m := c.receive()[0]; (len(m.Body) == size) != readable || (m.SystemProperties.BodyDigest.Checksum == "UNREADABLE") == readable {
			t.Errorf("%d bytes came as %d, with %v", size, len(m.Body), m.UserProperties)
		}
	}
}
