// Package handlers turns requests into calls on the domain packages, and their
// results into replies. The name server's port and the broker's serve the same table.
package handlers

import (
	"log/slog"
	"net/netip"
	"sync/atomic"

	"github.com/tidemarkmq/tidemark/core/internal/access"
	"github.com/tidemarkmq/tidemark/core/internal/cluster"
	"github.com/tidemarkmq/tidemark/core/internal/consume"
	"github.com/tidemarkmq/tidemark/core/internal/kvconfig"
	"github.com/tidemarkmq/tidemark/core/internal/producers"
	"github.com/tidemarkmq/tidemark/core/internal/routes"
	"github.com/tidemarkmq/tidemark/core/internal/topics"
	"github.com/tidemarkmq/tidemark/core/internal/traffic"
	"github.com/tidemarkmq/tidemark/core/internal/transport"
	"github.com/tidemarkmq/tidemark/internal/config"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

// Handlers holds what requests need. Set every field before the first Open.
type Handlers struct {
	Logger     *slog.Logger
	StoreHost  netip.AddrPort // the address that records and offset ids name
	Routes     *routes.Table
	Cluster    *cluster.Member
	Topics     *topics.Registry
	Consumers  *consume.Service
	Config     *config.Config
	KV         *kvconfig.Table
	Users      *access.List
	Replicated bool // another node may have taken over without this one knowing
	Messaging

	lastDenial atomic.Int64 // the second in which one was last logged
}

// handler serves one request on its connection's goroutine. It replies, or puts
// the reply off with Later or Hold; if it does neither, the reply is an empty
// success. An error becomes the reply, so it must mean that no other will follow.
type handler func(h *Handlers, s *session, req *transport.Request) error

// table has the handlers. Each needs an entry in rules too.
var table = map[remoting.Code]handler{
	remoting.GetRoute:       (*Handlers).getRoute,
	remoting.GetClusterInfo: (*Handlers).getClusterInfo,
	remoting.GetTopicList:   (*Handlers).getTopicList,
	remoting.DeleteRoute:    (*Handlers).deleteRoute,

	remoting.RegisterBroker:   (*Handlers).registerBroker,
	remoting.UnregisterBroker: (*Handlers).unregisterBroker,
	remoting.QueryDataVersion: (*Handlers).queryDataVersion,
	remoting.BrokerHeartbeat:  (*Handlers).brokerHeartbeat,
	remoting.WipeWritePerm:    (*Handlers).setWritePerm,
	remoting.AddWritePerm:     (*Handlers).setWritePerm,
	remoting.AnchorReaders:    slow((*Handlers).anchorReaders),
	remoting.GetPeerReaders:   slow((*Handlers).getPeerReaders),
	remoting.CallPeerAdmin:    slow((*Handlers).callPeerAdmin),

	remoting.CreateTopic:          slow(published((*Handlers).createTopic)),
	remoting.SearchOffset:         (*Handlers).searchOffset,
	remoting.GetMaxOffset:         (*Handlers).getMaxOffset,
	remoting.GetMinOffset:         (*Handlers).getMinOffset,
	remoting.GetEarliestStoreTime: (*Handlers).getEarliestStoreTime,

	remoting.SendMessage:        (*Handlers).send,
	remoting.SendMessageV2:      (*Handlers).send,
	remoting.SendBatchMessage:   (*Handlers).send,
	remoting.SendBack:           (*Handlers).sendBack,
	remoting.EndTransaction:     (*Handlers).endTransaction,
	remoting.RecallMessage:      slow((*Handlers).recall),
	remoting.SendReplyMessage:   (*Handlers).sendReply,
	remoting.SendReplyMessageV2: (*Handlers).sendReply,
	remoting.QueryMessage:       slow((*Handlers).queryMessage),
	remoting.ViewMessage:        slow((*Handlers).viewMessage),
	remoting.UpdateGroup:        slow((*Handlers).updateGroup),
	remoting.GetAllGroups:       (*Handlers).getAllGroups,
	remoting.GetGroupConfig:     (*Handlers).getGroup,

	remoting.Heartbeat:            (*Handlers).heartbeat,
	remoting.UnregisterClient:     (*Handlers).unregister,
	remoting.GetConsumerList:      (*Handlers).getConsumerList,
	remoting.CheckClientConfig:    (*Handlers).checkSubscription,
	remoting.LockQueues:           (*Handlers).lockQueues,
	remoting.UnlockQueues:         (*Handlers).unlockQueues,
	remoting.PullMessage:          (*Handlers).pull,
	remoting.LitePullMessage:      (*Handlers).pull,
	remoting.QueryConsumerOffset:  (*Handlers).queryOffset,
	remoting.UpdateConsumerOffset: (*Handlers).commitOffset,
	remoting.ResetOffset:          slow((*Handlers).resetOffsets),
	remoting.DeleteGroup:          slow((*Handlers).deleteGroup),
	remoting.DeleteTopic:          slow(published((*Handlers).deleteTopic)),

	remoting.PutKVConfig:            slow((*Handlers).putKV),
	remoting.GetKVConfig:            slow((*Handlers).getKV),
	remoting.DeleteKVConfig:         slow((*Handlers).deleteKV),
	remoting.ListKVConfig:           slow((*Handlers).listKV),
	remoting.GetTopicsOfCluster:     slow((*Handlers).getTopicsOfCluster),
	remoting.GetSystemTopics:        slow((*Handlers).getSystemTopics),
	remoting.GetBrokerSystemTopics:  slow((*Handlers).getSystemTopics),
	remoting.GetTopicConfig:         (*Handlers).getTopicConfig,
	remoting.GetAllTopicConfigs:     slow((*Handlers).getAllTopicConfigs),
	remoting.GetTopicStats:          slow((*Handlers).getTopicStats),
	remoting.QueryTopicConsumers:    slow((*Handlers).getTopicConsumers),
	remoting.GetConsumeStats:        slow((*Handlers).getConsumeStats),
	remoting.GetConsumerConns:       slow((*Handlers).getConsumerConns),
	remoting.GetProducerConns:       slow((*Handlers).getProducerConns),
	remoting.GetAllProducers:        slow((*Handlers).getAllProducers),
	remoting.GetConsumerStatus:      slow((*Handlers).getConsumerStatus),
	remoting.GetConsumerRunningInfo: slow((*Handlers).getConsumerRunningInfo),
	remoting.ConsumeDirectly:        slow((*Handlers).consumeDirectly),
	remoting.GetBrokerRuntimeInfo:   slow((*Handlers).getRuntimeInfo),
	remoting.ViewBrokerStats:        slow((*Handlers).viewStats),
	remoting.GetBrokerConfig:        (*Handlers).getBrokerConfig,
	remoting.UpdateBrokerConfig:     slow(published((*Handlers).updateBrokerConfig)),

	remoting.CreateUser: slow((*Handlers).putUser),
	remoting.UpdateUser: slow((*Handlers).putUser),
	remoting.DeleteUser: slow((*Handlers).deleteUser),
	remoting.GetUser:    slow((*Handlers).getUser),
	remoting.ListUsers:  slow((*Handlers).listUsers),
	remoting.CreateACL:  slow((*Handlers).putACL),
	remoting.UpdateACL:  slow((*Handlers).putACL),
	remoting.DeleteACL:  slow((*Handlers).deleteACL),
	remoting.GetACL:     slow((*Handlers).getACL),
	remoting.ListACLs:   slow((*Handlers).listACLs),
}

// session is what handlers remember about one connection. Apart from conn and gate.Last, only
// that connection's goroutine may use it.
type session struct {
	conn     *transport.Conn
	producer producers.Client // nil until it is known as one
	consumer *consumerConn    // likewise
	sent     traffic.Cursor
	gate     access.Gate
	isBroker bool // it has registered one
}

// Open begins a connection's session. Pass it to transport.NewServer.
func (h *Handlers) Open(conn *transport.Conn) transport.Handler {
	s := &session{conn: conn}
	return func(req *transport.Request) {
		serve, ok := table[req.Code]
		if !ok {
			serve = (*Handlers).unknown
		}
		err := h.authorize(s, req)
		if err == nil {
			err = serve(h, s, req)
		}
		h.settle(req, err)
	}
}

func (h *Handlers) settle(req *transport.Request, err error) {
	if err != nil {
		h.fail(req, err)
	} else if !req.Settled() {
		req.Reply(remoting.Success, nil)
	}
}

func (h *Handlers) unknown(_ *session, req *transport.Request) error {
	return remoting.Errorf(remoting.NotSupported, "request code %d is not supported", req.Code)
}

// slow gives each request a goroutine and a copy of its own, for handlers that
// wait for the disk or for another client. Of the session they may use only conn.
func slow(serve handler) handler {
	return func(h *Handlers, s *session, req *transport.Request) error {
		detached := req.Detach()
		return s.conn.Go(func() { h.settle(detached, serve(h, s, detached)) })
	}
}

// replyJSON answers with a body in the clients' dialect.
func replyJSON(req *transport.Request, body any, fields ...remoting.Field) error {
	encoded, err := remoting.Marshal(body)
	if err == nil {
		req.Reply(remoting.Success, encoded, fields...)
	}
	return err
}
