package grpc

import (
	"context"
	"math/rand/v2"
	"slices"

	pb "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/tidemarkmq/tidemark/core/internal/catalog/access"
	"github.com/tidemarkmq/tidemark/core/internal/catalog/topics"
	"github.com/tidemarkmq/tidemark/core/internal/cluster"
	"github.com/tidemarkmq/tidemark/core/internal/producing/delays"
)

// SDKs take every endpoint for a proxy of the whole cluster. They send a recall to any broker, and Go's sends to
// queues that are not writable, and tries no others. Such a call is passed on, once, with the client's own signature.

// relayedHeader marks a call that was passed on, and holds its client's id.
const relayedHeader = "x-tidemark-relayed-bin"

var relayedHeaders = []string{"x-mq-namespace", "x-mq-date-time", "authorization"}

// errand is a producer's call that this broker cannot serve.
type errand struct {
	topic  *pb.Resource
	broker string // that must serve it; empty for any that takes sends
	group  string // the message group of a send
	reply  func(*pb.Status) proto.Message
}

// errandOf reports false for a call that is this broker's own.
func (s *Server) errandOf(ctx context.Context, request any) (e errand, ok bool) {
	switch r := request.(type) {
	case *pb.SendMessageRequest:
		if len(r.GetMessages()) == 0 {
			return e, false
		}
		first := r.GetMessages()[0]
		topic, err := caller{ctx: ctx}.topic(first.GetTopic())
		if t := s.Topics.Get(topic); err != nil || t != nil && t.WriteQueues > 0 && t.Perm&^s.GroupConfigs.Closed()&topics.Write != 0 {
			return e, false
		}
		e.topic, e.group = first.GetTopic(), first.GetSystemProperties().GetMessageGroup()
		e.reply = func(status *pb.Status) proto.Message { return &pb.SendMessageResponse{Status: status} }
		return e, !slices.ContainsFunc(r.GetMessages(), func(m *pb.Message) bool { return !proto.Equal(m.GetTopic(), e.topic) })
	case *pb.EndTransactionRequest:
		id, _ := parseTransactionID(r.GetTransactionId()) // a bad one names no broker
		e.topic, e.broker = r.GetTopic(), id.broker
		e.reply = func(status *pb.Status) proto.Message { return &pb.EndTransactionResponse{Status: status} }
	case *pb.RecallMessageRequest:
		ticket, _ := delays.ParseTicket(r.GetRecallHandle()) // likewise
		e.topic, e.broker = r.GetTopic(), ticket.Broker
		e.reply = func(status *pb.Status) proto.Message { return &pb.RecallMessageResponse{Status: status} }
	}
	return e, e.broker != "" && e.broker != s.BrokerName
}

// relay comes before each unary call. What it cannot pass on is handled here, and so is refused with its cause.
func (s *Server) relay(ctx context.Context, request any, call *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	e, ok := s.errandOf(ctx, request)
	if !ok || header(ctx, relayedHeader) != "" {
		return handle(ctx, request)
	}
	c, err := s.identify(ctx)
	if err != nil {
		return handle(ctx, request)
	}
	to, ok := s.destination(c, e)
	if !ok {
		return handle(ctx, request)
	}
	size := proto.Size(request.(proto.Message)) // it is encoded again
	c.conn.memory.Requests.Add(size)
	defer c.conn.memory.Requests.Release(size)
	reply := e.reply(nil)
	if err := s.passOn(ctx, to, call.FullMethod, request, reply); err != nil {
		reply = e.reply(c.status(refuse(pb.Code_HA_NOT_AVAILABLE, "the call is for broker %s, which has not answered: %v", to.Broker.Name, err)))
	}
	return reply, nil
}

// passOn makes a client's call at another broker. There all of one user's such calls are one client, which is named for this broker.
func (s *Server) passOn(ctx context.Context, to cluster.Place, method string, request, reply any) error {
	conn, err := s.others.dial(to.Broker.Name, to.Endpoints, s.Cluster.Dial.Access.TLS)
	if err != nil {
		return err
	}
	headers := metadata.Pairs("x-mq-client-id", "broker@"+s.storeHost, relayedHeader, header(ctx, "x-mq-client-id"))
	for _, name := range relayedHeaders {
		headers.Set(name, header(ctx, name))
	}
	return conn.Invoke(metadata.NewOutgoingContext(ctx, headers), method, request, reply)
}

// destination checks the right here too, since the other broker does not see the client's address.
func (s *Server) destination(c caller, e errand) (to cluster.Place, ok bool) {
	topic, err := c.topic(e.topic)
	if err != nil || c.Topic(access.Publish, topic) != nil {
		return to, false
	}
	places, _ := s.Cluster.Places(c.ctx, topic) // after an error there are none
	places = slices.DeleteFunc(places, func(p cluster.Place) bool {
		fits := p.Broker.Name == e.broker || e.broker == "" && topics.Perm(p.Perm)&topics.Write != 0 && p.WriteQueues > 0
		return !fits || p.Broker.Name == s.BrokerName || len(p.Endpoints) == 0
	})
	switch {
	case len(places) == 0:
		return to, false
	case e.group != "":
		return places[queueOf(e.group, len(places))], true
	}
	return places[rand.IntN(len(places))], true
}

// checkBroker refuses a receive from another broker's queue. To serve it from this one's would hide that those are not read.
func (s *Server) checkBroker(q *pb.MessageQueue) error {
	if name := q.GetBroker().GetName(); name != "" && name != s.BrokerName {
		return refuse(pb.Code_PRECONDITION_FAILED, "the queue is on broker %.127q, and this is %s: either the route is old, or that broker names no gRPC endpoint", name, s.BrokerName)
	}
	return nil
}
