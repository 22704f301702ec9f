package grpc

import (
	"bytes"
	"compress/gzip"
	"io"
	"slices"
	"strconv"
	"strings"

	pb "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"

	"github.com/tidemarkmq/tidemark/internal/message"
)

// Limits of a message that is sent, as on Apache.
const (
	maxUserProperties    = 128
	maxUserPropertyBytes = 16 << 10
	maxMessageGroup      = 64
	maxMessageID         = 255
)

// typeOf says what a message asks for. Its fields decide, since they are what would be obeyed.
func typeOf(sys *pb.SystemProperties) (pb.MessageType, error) {
	said := sys.GetMessageType()
	grouped, timed, half := sys.GetMessageGroup() != "", sys.GetDeliveryTimestamp() != nil, said == pb.MessageType_TRANSACTION
	switch {
	case said == pb.MessageType_LITE || sys.GetLiteTopic() != "":
		return 0, errLite
	case said == pb.MessageType_PRIORITY || sys != nil && sys.Priority != nil:
		return 0, refuse(pb.Code_UNSUPPORTED, "priorities are not supported")
	case grouped && timed || half && (grouped || timed):
		return 0, refuse(pb.Code_MESSAGE_PROPERTY_CONFLICT_WITH_TYPE, "a message can have only one of a message group, a delivery time and a transaction")
	case grouped:
		return pb.MessageType_FIFO, nil
	case timed:
		return pb.MessageType_DELAY, nil
	case half:
		return said, nil
	case said == pb.MessageType_FIFO:
		return 0, refuse(pb.Code_ILLEGAL_MESSAGE_GROUP, "a FIFO message needs a message group")
	case said == pb.MessageType_DELAY:
		return 0, refuse(pb.Code_ILLEGAL_DELIVERY_TIME, "a delayed message needs a delivery time")
	}
	return pb.MessageType_NORMAL, nil
}

// separates reports whether s has one of the two bytes that end a stored property's name and value.
func separates(s string) bool { return strings.IndexByte(s, 1) >= 0 || strings.IndexByte(s, 2) >= 0 }

const noSeparators = "cannot contain the bytes 0x01 and 0x02"

// checkFields refuses what would not be read back as it was sent.
func checkFields(sys *pb.SystemProperties) error {
	switch id, tag, group := sys.GetMessageId(), sys.GetTag(), sys.GetMessageGroup(); {
	case id == "" || len(id) > maxMessageID || separates(id):
		return refuse(pb.Code_ILLEGAL_MESSAGE_ID, "a message id needs 1 to %d bytes, and %s", maxMessageID, noSeparators)
	case separates(tag) || strings.Contains(tag, "|") || tag != "" && strings.TrimSpace(tag) == "":
		return refuse(pb.Code_ILLEGAL_MESSAGE_TAG, "the tag %.100q is illegal: a tag cannot be blank or contain |, and %s", tag, noSeparators)
	case slices.ContainsFunc(sys.GetKeys(), separates):
		return refuse(pb.Code_ILLEGAL_MESSAGE_KEY, "a key %s", noSeparators)
	case len(group) > maxMessageGroup || separates(group):
		return refuse(pb.Code_ILLEGAL_MESSAGE_GROUP, "a message group has at most %d bytes, and %s", maxMessageGroup, noSeparators)
	case separates(sys.GetBornHost()) || separates(sys.GetTraceContext()):
		return refuse(pb.Code_BAD_REQUEST, "the born host and the trace context %s", noSeparators)
	}
	return nil
}

// appendProperties adds all of m but its topic and body, in remoting's form.
func appendProperties(p message.Properties, m *pb.Message, kind pb.MessageType, topic string) (message.Properties, error) {
	sys, size := m.GetSystemProperties(), 0
	if err := checkFields(sys); err != nil {
		return p, err
	}
	for name, value := range m.GetUserProperties() {
		switch size += len(name) + len(value); {
		case len(m.GetUserProperties()) > maxUserProperties || size > maxUserPropertyBytes:
			return p, refuse(pb.Code_MESSAGE_PROPERTIES_TOO_LARGE, "a message has at most %d properties, of %d bytes in all", maxUserProperties, maxUserPropertyBytes)
		case reserved(name):
			return p, refuse(pb.Code_ILLEGAL_MESSAGE_PROPERTY_KEY, "the property %s is RocketMQ's own", name)
		case name == "" || separates(name) || separates(value):
			return p, refuse(pb.Code_ILLEGAL_MESSAGE_PROPERTY_KEY, "the property %.100q is illegal: a property needs a name, and %s", name, noSeparators)
		}
		p = p.Append(name, value)
	}
	for _, field := range [...][2]string{
		{message.UniqueKey, sys.GetMessageId()}, {message.Tags, sys.GetTag()}, {message.Keys, strings.Join(sys.GetKeys(), " ")},
		{message.ShardingKey, sys.GetMessageGroup()}, {propBornHost, sys.GetBornHost()}, {propTraceContext, sys.GetTraceContext()},
	} {
		if field[1] != "" {
			p = p.Append(field[0], field[1])
		}
	}
	switch kind {
	case pb.MessageType_DELAY:
		p = p.Append(message.DeliverAt, strconv.FormatInt(sys.GetDeliveryTimestamp().AsTime().UnixMilli(), 10))
	case pb.MessageType_TRANSACTION:
		p = p.Append(message.Half, "true").Append(message.ProducerGroup, topic) // gRPC has no producer groups
		if wait := sys.GetOrphanedTransactionRecoveryDuration(); wait != nil {
			p = p.Append(propImmunity, strconv.FormatInt(wait.GetSeconds(), 10))
		}
	}
	return p, nil
}

func isPacked(m *pb.Message) bool {
	return m.GetSystemProperties().GetBodyEncoding() == pb.Encoding_GZIP
}

// plainBody gives m's body as its application wrote it. No remoting client could unpack gzip.
// With an error, it gives what it had unpacked by then.
func plainBody(m *pb.Message, limit int) (body []byte, err error) {
	if body = m.GetBody(); isPacked(m) {
		var r *gzip.Reader
		if r, err = gzip.NewReader(bytes.NewReader(body)); err == nil {
			body, err = io.ReadAll(io.LimitReader(r, int64(limit)+1))
		}
	}
	switch {
	case err != nil:
		return body, refuse(pb.Code_MESSAGE_CORRUPTED, "the body is not gzip, as its encoding says: %v", err)
	case len(body) == 0:
		return nil, refuse(pb.Code_MESSAGE_BODY_EMPTY, "the body is empty")
	case len(body) > limit:
		return body, refuse(pb.Code_MESSAGE_BODY_TOO_LARGE, "the body has more than %d bytes, which is the limit", limit)
	}
	return body, nil
}
