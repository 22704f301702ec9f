package grpc

import (
	"cmp"
	"crypto/md5"
	"fmt"
	"strconv"
	"strings"

	pb "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tidemarkmq/tidemark/internal/message"
)

// maxUnpacked bounds a body that the broker unpacks. It is more than any that could have been sent unpacked.
const maxUnpacked = 16 << 20

// presented is a message as an SDK gets it, in one allocation with what it points to.
type presented struct {
	pb.Message
	sys                       pb.SystemProperties
	digest                    pb.Digest
	born, stored, due         timestamppb.Timestamp
	tag, messageGroup, traced string
	receipt                   string
	attempt                   int32
	offset                    int64
	unreadable                bool
}

// present converts m, whose body it may alias. topic is m's, as the client names it.
//
// Whatever a remoting producer has sent, no SDK may fail on the result, as that would cost it the rest of the receive too.
func (s *Server) present(m *message.Stored, topic *pb.Resource) *presented {
	return s.presentUpTo(maxUnpacked, m, topic)
}

// presentUpTo marks a body that unpacks to more than limit as unreadable.
func (s *Server) presentUpTo(limit int, m *message.Stored, topic *pb.Resource) *presented {
	p := &presented{offset: m.Offset}
	sys := &p.sys
	p.Topic, p.SystemProperties = topic, sys
	sys.QueueId, sys.QueueOffset, sys.StoreHost = m.Queue, &p.offset, s.storeHost
	sys.BornTimestamp, sys.StoreTimestamp = stamp(&p.born, m.BornAt), stamp(&p.stored, m.StoredAt)
	p.readProperties(m)
	if sys.MessageId == "" {
		sys.MessageId = message.OffsetID(s.StoreHost, m.Handle)
	}
	if sys.BornHost == "" && m.BornHost.IsValid() {
		sys.BornHost = m.BornHost.String()
	}
	if sys.DeadLetterQueue != nil {
		sys.DeadLetterQueue.MessageId = sys.MessageId
	}
	// Only a body that is not packed, with an MD5 in upper case, suits every SDK.
	body, err := m.InflateUpTo(limit)
	sys.BodyEncoding, sys.BodyDigest, p.digest.Type = pb.Encoding_IDENTITY, &p.digest, pb.DigestType_MD5
	if err == nil {
		p.Body, p.digest.Checksum = body, fmt.Sprintf("%X", md5.Sum(body))
	} else { // a push consumer fails a message whose digest is wrong, and does not show it to its listener
		p.Body, p.digest.Checksum, p.unreadable = m.Body, "UNREADABLE", true
		p.set(propUnreadable, text("the body cannot be unpacked: "+err.Error()))
	}
	return p
}

func (p *presented) readProperties(m *message.Stored) {
	sys, all := &p.sys, text(string(m.Properties))
	var half, delayed bool
	for pair := range strings.SplitSeq(all, "\x02") { // as Properties.All does, but these strings share one allocation
		switch name, value, found := strings.Cut(pair, "\x01"); {
		case !found || name == "":
		case !reserved(name):
			p.set(name, value)
		case value == "":
		case name == message.UniqueKey:
			sys.MessageId = value
		case name == message.Tags:
			p.tag, sys.Tag = value, &p.tag
		case name == message.Keys:
			sys.Keys = strings.FieldsFunc(value, func(r rune) bool { return r == ' ' })
		case name == message.ShardingKey:
			p.messageGroup, sys.MessageGroup = value, &p.messageGroup
		case name == propTraceContext:
			p.traced, sys.TraceContext = value, &p.traced
		case name == propBornHost:
			sys.BornHost = value
		case name == message.Half:
			half = strings.EqualFold(value, "true")
		case name == message.DelayLevel:
			delayed = delayed || m.Prepared != 0
		case name == message.DeliverAt || name == propTimedFor:
			if at, err := strconv.ParseInt(value, 10, 64); err == nil {
				delayed, sys.DeliveryTimestamp = true, stamp(&p.due, at)
			}
		case name == message.RetryTopic && groupPrefix(m.Topic) == message.DeadLetterPrefix:
			sys.DeadLetterQueue = &pb.DeadLetterQueue{Topic: strings.TrimPrefix(value, namespaceOf(m.Topic, p.Topic))}
		}
	}
	switch {
	case half:
		sys.MessageType = pb.MessageType_TRANSACTION
	case delayed:
		sys.MessageType = pb.MessageType_DELAY
	case sys.MessageGroup != nil:
		sys.MessageType = pb.MessageType_FIFO
	}
	sys.MessageType = cmp.Or(sys.MessageType, pb.MessageType_NORMAL)
}

func (p *presented) set(name, value string) {
	if p.UserProperties == nil {
		p.UserProperties = map[string]string{}
	}
	p.UserProperties[name] = value
}

// stamp fills t. A time that no Timestamp can hold becomes the nearest that one can, since Java throws on it.
func stamp(t *timestamppb.Timestamp, unixMilli int64) *timestamppb.Timestamp {
	const endOfYear9999 = 253402300799999
	unixMilli = min(max(unixMilli, 0), endOfYear9999)
	t.Seconds, t.Nanos = unixMilli/1000, int32(unixMilli%1000)*1e6
	return t
}
