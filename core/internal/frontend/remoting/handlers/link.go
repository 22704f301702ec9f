package handlers

import (
	"context"
	"time"

	"github.com/tidemarkmq/tidemark/internal/message"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

// IsSecond implements broker.Link.
func (conn *connection) IsSecond() bool { return conn.second.Load() }

// The broker's requests to a client.

func (conn *connection) Rebalance(group string) {
	// A client that misses this rebalances within 20 seconds anyway.
	_ = conn.Send(remoting.NotifyMembersChanged, nil, remoting.String("consumerGroup", group))
}

func (conn *connection) CheckTransaction(half *message.Stored) error {
	host, id := conn.handlers.StoreHost, half.Properties.Get(message.UniqueKey)
	return conn.Send(remoting.CheckTransaction, remoting.AppendRecord(nil, half, host),
		remoting.Int("tranStateTableOffset", half.Offset), remoting.Int("commitLogOffset", half.Handle),
		remoting.Bytes("msgId", id), remoting.Bytes("transactionId", id),
		remoting.String("offsetMsgId", message.OffsetID(host, half.Handle)),
		remoting.String("topic", half.Topic), remoting.String("bname", conn.handlers.BrokerName))
}

func (conn *connection) PushReply(ctx context.Context, fromGroup string, m *message.Message) error {
	names := &longSendFields
	response, err := conn.Call(ctx, remoting.PushReplyMessage, m.Body,
		remoting.String(names.group, fromGroup), remoting.String(names.topic, m.Topic),
		remoting.String(names.template, remoting.TemplateTopic), remoting.Int(names.templateQueues, 4),
		remoting.Int(names.queue, m.Queue), remoting.Int(names.sysFlag, m.SysFlag), remoting.Int(names.bornAt, m.BornAt),
		remoting.Int(names.flag, m.Flag), remoting.Bytes(names.properties, m.Properties), remoting.Int(names.reconsumed, m.Reconsumed),
		remoting.String("bornHost", m.BornHost.String()), remoting.String("storeHost", conn.handlers.StoreHost.String()),
		remoting.Int("storeTimestamp", time.Now().UnixMilli()))
	if err != nil {
		return err
	}
	return response.Err()
}
