package grpc_test

import (
	"errors"
	"io"
	"net"
	"testing"
	"time"

	pb "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"
	"google.golang.org/protobuf/types/known/durationpb"

	mt "github.com/tidemarkmq/tidemark/core/internal/testing/messagingtest"
)

// redial gives the same client on a new connection.
func (c *sdk) redial() *sdk {
	mt.Must(c, c.conn.Close())
	again := c.client()
	again.headers = c.headers
	return again
}

func TestOnlyAClientThatIsGoneLosesItsMessages(t *testing.T) {
	r := startWithTopic(t, 1)
	take := func(c *sdk, body string) string {
		c.send(newMessage("t", body))
		held := handle(c.receiveOnly(body, 1, renewed))
		r.want(c.receiveStatus(renewed, briefly), pb.Code_MESSAGE_NOT_FOUND, "")
		return held
	}
	streamless := r.member()
	kept := take(streamless, "kept")
	streamless = streamless.redial()
	_, err := streamless.Heartbeat(streamless.ctx(), &pb.HeartbeatRequest{})
	mt.Must(t, err)

	terminated, killed, heir := r.member(), r.member(), r.member()
	take(terminated, "terminated")
	take(killed, "killed")
	_, err = terminated.NotifyClientTermination(terminated.ctx(), &pb.NotifyClientTerminationRequest{})
	mt.Must(t, err)
	mt.Must(t, killed.conn.Close())
	heir.receiveOnly("terminated", 2)
	heir.receiveOnly("killed", 2)
	r.want(streamless.ack("g", kept).Status, pb.Code_OK, "")
}

func TestAHeartbeatReachesTheGroupWithoutSettings(t *testing.T) {
	r := startGuarded(t, "")
	beat := func(c *sdk) *pb.Status {
		reply, err := c.Heartbeat(c.ctx(), &pb.HeartbeatRequest{Group: named("g"), ClientType: pb.ClientType_PUSH_CONSUMER})
		mt.Must(t, err)
		return reply.Status
	}
	r.want(beat(r.clientOf("rival")), pb.Code_FORBIDDEN, "may not use group")
	c := r.clientOf("shop")
	r.want(beat(c), pb.Code_OK, "")
	r.want(c.receiveStatus(renewed, briefly), pb.Code_MESSAGE_NOT_FOUND, "")
	c.send(newMessage("t", "body"))
	held := handle(c.receiveOnly("body", 1, renewed))
	r.want(beat(c), pb.Code_OK, "")
	r.want(c.ack("g", held).Status, pb.Code_OK, "")
}

func TestAnAnswerThatMayHaveGoneWithItsConnectionComesAgain(t *testing.T) {
	r := startWithTopic(t, 1)
	c := r.member()
	c.send(newMessage("t", "body"))
	c.receiveOnly("body", 1, renewed)
	c.redial().receiveOnly("body", 1, renewed)
}

func TestAStopAnswersWhatWaits(t *testing.T) {
	r := startWithTopic(t, 1)
	c := r.client()
	stream, _ := c.settle(consuming("g", "t"))
	silent, err := net.Dial("tcp", r.broker.GRPC()) // which must not hold the stop up
	mt.Must(t, err)
	defer silent.Close()
	held, err := c.ReceiveMessage(c.ctx(), &receiving{Group: named("g"), MessageQueue: &pb.MessageQueue{Topic: named("t")}, AutoRenew: true})
	mt.Must(t, err)
	c.route("t") // after which the broker has the receive too
	mt.Must(t, r.broker.Close())
	reply, err := held.Recv()
	if code := reply.GetStatus().GetCode(); err != nil || code == pb.Code_OK || code == pb.Code_MESSAGE_NOT_FOUND {
		t.Errorf("the receive got %v, %v", reply, err)
	}
	if _, err := stream.Recv(); !errors.Is(err, io.EOF) {
		t.Errorf("the telemetry stream ends with %v", err)
	}
}

func TestAClientThatDoesNotReadIsGivenNoMore(t *testing.T) {
	r := startWithTopic(t, 1)
	c := r.member()
	body := make([]byte, 4<<20)
	for given := 0; ; given++ {
		if given*len(body) > 64<<20 {
			t.Fatalf("it was given %d messages", given)
		}
		r.sendByRemoting("t", 0, 0, "", body)
		stream, err := c.ReceiveMessage(c.ctx(), &receiving{
			Group: named("g"), MessageQueue: &pb.MessageQueue{Topic: named("t")}, BatchSize: 1, InvisibleDuration: durationpb.New(time.Hour),
			LongPollingTimeout: durationpb.New(100 * time.Millisecond),
		})
		mt.Must(t, err)
		first, err := stream.Recv()
		if mt.Must(t, err); first.GetStatus().GetCode() == pb.Code_MESSAGE_NOT_FOUND {
			break
		}
	}
	if back := r.member().receive(); len(back) != 1 || back[0].SystemProperties.GetDeliveryAttempt() != 1 {
		t.Errorf("%d messages were left for another member", len(back))
	}
}

func TestClientsAndConnectionsAreLimited(t *testing.T) {
	t.Parallel()
	r := start(t, "listen.max_connections = 2")
	first, second := r.client(), r.client()
	r.want(first.route("TBW102").Status, pb.Code_OK, "")
	r.want(second.route("TBW102").Status, pb.Code_OK, "")
	third := r.client()
	if reply, err := third.Heartbeat(third.ctx(), &pb.HeartbeatRequest{}); err == nil {
		t.Errorf("a third connection got %v", reply)
	}
	third.MessagingServiceClient = first.MessagingServiceClient
	r.want(third.route("TBW102").Status, pb.Code_TOO_MANY_REQUESTS, "listen.max_connections")
	_, err := second.NotifyClientTermination(second.ctx(), &pb.NotifyClientTerminationRequest{})
	mt.Must(t, err)
	r.want(third.route("TBW102").Status, pb.Code_OK, "")
}
