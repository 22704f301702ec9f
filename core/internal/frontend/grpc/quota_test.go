package grpc_test

import (
	"strings"
	"testing"

	pb "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"

	mt "github.com/tidemarkmq/tidemark/core/internal/testing/messagingtest"
)

func TestARateRefusesAllOfASendOrNothing(t *testing.T) {
	t.Parallel()
	r := startGuarded(t, "acl.default_quota.send_rate = '1KiB'\n")
	shop, large := r.clientOf("shop"), strings.Repeat("x", 100<<10)
	r.want(shop.trySend(newMessage("t", large), newMessage("t", large)).Status, pb.Code_OK, "")
	r.want(shop.trySend(newMessage("private", "x"), newMessage("t", "x")).Status, pb.Code_TOO_MANY_REQUESTS, "user shop sends more than its send_rate of 1KiB")
	r.clientOf("rival").send(newMessage("t", "x"))
	if stored := r.stored("t", 0); len(stored) != 3 {
		t.Errorf("%d messages are stored", len(stored))
	}
}

// Limit: A user's clients
// Limit: A user's connections that do no work
func TestClientsCountAsConnections(t *testing.T) {
	t.Parallel()
	r := startGuarded(t, "acl.default_quota.max_connections = 1\n")
	first, second := r.clientOf("shop"), r.clientOf("shop")
	first.send(newMessage("t", "x"))
	r.want(second.trySend(newMessage("t", "x")).Status, pb.Code_FORBIDDEN, "user shop has reached its max_connections of 1")
	for range 8 {
		r.want(r.clientOf("shop").route("t").Status, pb.Code_OK, "")
	}
	r.want(second.route("t").Status, pb.Code_FORBIDDEN, "max_connections")
	r.want(first.route("t").Status, pb.Code_OK, "")
	_, err := first.NotifyClientTermination(first.ctx(), &pb.NotifyClientTerminationRequest{})
	mt.Must(t, err)
	mt.Eventually(t, "its place", func() bool { return second.trySend(newMessage("t", "x")).Status.Code == pb.Code_OK })
}
