package grpc_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	pb "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"
	"google.golang.org/grpc/status"

	mt "github.com/tidemarkmq/tidemark/core/internal/testing/messagingtest"
	"github.com/tidemarkmq/tidemark/internal/message"
)

func gzipped(t *testing.T, topic, body string) *pb.Message {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write([]byte(body))
	mt.Must(t, errors.Join(err, w.Close()))
	return newMessage(topic, packed.String(), func(sys *pb.SystemProperties) { sys.BodyEncoding = pb.Encoding_GZIP })
}

func TestRemotingReadsWhatIsSent(t *testing.T) {
	r := start(t, "")
	r.createTopic("orders", 1, "")
	m := gzipped(t, "orders", "the body")
	m.UserProperties = map[string]string{"城市": "北京"}
	sys := m.SystemProperties
	sys.Tag, sys.Keys, sys.MessageGroup, sys.TraceContext = new("paid"), []string{"k1", "k2"}, new("customer"), new("00-ab")
	r.client().send(m)
	got := r.stored("orders", 0)[0]
	if body, err := got.Inflate(); err != nil || string(body) != "the body" {
		t.Errorf("the body is %q, %v", body, err)
	}
	for name, want := range map[string]string{
		message.UniqueKey: sys.MessageId, "TAGS": "paid", "KEYS": "k1 k2", "__SHARDINGKEY": "customer", "TRACE_CONTEXT": "00-ab", "城市": "北京",
	} {
		if value := got.Properties.Get(name); string(value) != want {
			t.Errorf("%s is %q, want %q", name, value, want)
		}
	}
}

func TestABadMessageIsRefusedWithItsCause(t *testing.T) {
	r := start(t, "messages.max_body = '1MiB'")
	r.createTopic("t", 1, "")
	c := r.client()
	with := func(edit func(*pb.SystemProperties)) *pb.Message { return newMessage("t", "body", edit) }
	property := func(name, value string) *pb.Message {
		m := newMessage("t", "body")
		m.UserProperties = map[string]string{name: value}
		return m
	}
	for _, bad := range []struct {
		m    *pb.Message
		code pb.Code
		text string
	}{
		{&pb.Message{}, pb.Code_ILLEGAL_TOPIC, "empty"},
		{&pb.Message{Topic: named("t"), Body: []byte("body")}, pb.Code_ILLEGAL_MESSAGE_ID, "1 to 255"},
		{newMessage("no.dots", "body"), pb.Code_ILLEGAL_TOPIC, "'.'"},
		{newMessage("%RETRY%g", "body"), pb.Code_ILLEGAL_TOPIC, "retry topic"},
		{newMessage("missing", "body"), pb.Code_TOPIC_NOT_FOUND, "missing"},
		{newMessage("t", ""), pb.Code_MESSAGE_BODY_EMPTY, "empty"},
		{newMessage("t", strings.Repeat("x", 1<<20+1)), pb.Code_MESSAGE_BODY_TOO_LARGE, "1048576"},
		{gzipped(t, "t", strings.Repeat("x", 1<<20+1)), pb.Code_MESSAGE_BODY_TOO_LARGE, "1048576"},
		{with(func(s *pb.SystemProperties) { s.BodyEncoding = pb.Encoding_GZIP }), pb.Code_MESSAGE_CORRUPTED, "gzip"},
		{with(func(s *pb.SystemProperties) { s.Tag = new("a|b") }), pb.Code_ILLEGAL_MESSAGE_TAG, "a|b"},
		{with(func(s *pb.SystemProperties) { s.Tag = new("a\x02DELAY\x013") }), pb.Code_ILLEGAL_MESSAGE_TAG, "0x02"},
		{with(func(s *pb.SystemProperties) { s.Keys = []string{"a\x02"} }), pb.Code_ILLEGAL_MESSAGE_KEY, "0x02"},
		{with(func(s *pb.SystemProperties) { s.Keys = []string{strings.Repeat("k", 40<<10)} }), pb.Code_BAD_REQUEST, "32767"},
		{with(func(s *pb.SystemProperties) { s.BornHost = "a\x02" }), pb.Code_BAD_REQUEST, "0x02"},
		{with(func(s *pb.SystemProperties) { s.MessageType = pb.MessageType_FIFO }), pb.Code_ILLEGAL_MESSAGE_GROUP, "needs"},
		{with(func(s *pb.SystemProperties) { s.MessageType = pb.MessageType_DELAY }), pb.Code_ILLEGAL_DELIVERY_TIME, "needs"},
		{with(func(s *pb.SystemProperties) { s.Priority = new(int32(0)) }), pb.Code_UNSUPPORTED, "priorities are not supported"},
		{with(func(s *pb.SystemProperties) { s.LiteTopic = new("l") }), pb.Code_UNSUPPORTED, "lite topics are not supported"},
		{with(inGroup(strings.Repeat("g", 65))), pb.Code_ILLEGAL_MESSAGE_GROUP, "64"},
		{with(dueIn(200 * 365 * 24 * time.Hour)), pb.Code_ILLEGAL_DELIVERY_TIME, ""},
		{newMessage("t", "body", inGroup("g"), half), pb.Code_MESSAGE_PROPERTY_CONFLICT_WITH_TYPE, "only one"},
		{property("TIDEMARK_OWNER", "root"), pb.Code_ILLEGAL_MESSAGE_PROPERTY_KEY, "own"},
		{property("a", "b\x02TRAN_MSG\x01true"), pb.Code_ILLEGAL_MESSAGE_PROPERTY_KEY, "0x02"},
		{property("a", strings.Repeat("v", 16<<10)), pb.Code_MESSAGE_PROPERTIES_TOO_LARGE, "16384"},
	} {
		reply := c.trySend(bad.m)
		r.want(reply.Status, bad.code, bad.text)
		r.want(reply.Entries[0].Status, bad.code, bad.text)
	}
	if offset := c.send(newMessage("t", strings.Repeat("x", 1<<20))).Offset; offset != 0 {
		t.Errorf("%d of them were stored", offset)
	}
}

func TestEachMessageOfARequestHasItsOwnResult(t *testing.T) {
	r := start(t, "messages.max_body = '1MiB'")
	r.createTopic("t", 1, "")
	c := r.client()
	reply := c.trySend(newMessage("t", "first"), newMessage("t", ""), newMessage("t", "second"))
	r.want(reply.Status, pb.Code_MULTIPLE_RESULTS, "")
	if e := reply.Entries; e[0].Status.Code != pb.Code_OK || e[1].Status.Code != pb.Code_MESSAGE_BODY_EMPTY || e[2].Offset != 1 {
		t.Errorf("the entries are %v", e)
	}
	full := gzipped(t, "t", strings.Repeat("x", 1<<20))
	r.want(c.trySend(full, full, full).Entries[2].Status, pb.Code_MESSAGE_BODY_TOO_LARGE, "")
	r.want(c.trySend().Status, pb.Code_BAD_REQUEST, "1 to 1024")
	r.want(c.trySend(slices.Repeat([]*pb.Message{{}}, 1025)...).Status, pb.Code_BAD_REQUEST, "1025")
	for want, messages := range map[string][]*pb.Message{
		"more than 1024 entries": slices.Repeat([]*pb.Message{{}}, 500_000),
		"the limit is 2097152":   {newMessage("t", strings.Repeat("x", 2<<20))},
	} {
		if _, err := c.SendMessage(c.ctx(), &pb.SendMessageRequest{Messages: messages}); !strings.Contains(status.Convert(err).Message(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOnlyATypedTopicRefusesAType(t *testing.T) {
	r := start(t, "")
	c := r.client()
	kinds := map[pb.MessageType]func(*pb.SystemProperties){
		pb.MessageType_NORMAL: func(*pb.SystemProperties) {}, pb.MessageType_FIFO: inGroup("g"), pb.MessageType_DELAY: dueIn(time.Hour), pb.MessageType_TRANSACTION: half,
	}
	for attributes, only := range map[string]pb.MessageType{
		"": 0, "+message.type=MIXED": 0, "+message.type=UNSPECIFIED": 0, "+message.type=whatever": 0,
		"+message.type=NORMAL": pb.MessageType_NORMAL, "+message.type=fifo": pb.MessageType_FIFO,
		"+message.type=DELAY": pb.MessageType_DELAY, "+message.type=TRANSACTION": pb.MessageType_TRANSACTION,
	} {
		topic := fmt.Sprint("t", serial.Add(1))
		r.createTopic(topic, 1, attributes)
		routed := c.route(topic).MessageQueues[0].AcceptMessageTypes
		for kind, edit := range kinds {
			takes, want := only == 0 || only == kind, pb.Code_MESSAGE_PROPERTY_CONFLICT_WITH_TYPE
			if takes {
				want = pb.Code_OK
			}
			if got := c.trySend(newMessage(topic, "body", edit)).Status; got.Code != want || slices.Contains(routed, kind) != takes {
				t.Errorf("%q: %v got %v, and the route has %v", attributes, kind, got, routed)
			}
		}
		r.sendByRemoting(topic, 0, 0, "", []byte("any type"))
	}
}

// The queues are what Guava 32's Hashing.consistentHash gives for each String.hashCode.
func TestAMessageGroupHasTheQueueThatApacheGivesIt(t *testing.T) {
	r := start(t, "")
	r.createTopic("t", 1000, "")
	c := r.client()
	for group, queue := range map[string]int{"a": 346, "order-1": 489, "order-2": 184, "customer-1234567": 6, "订单": 50, "😀x": 914} {
		c.send(newMessage("t", "first", inGroup(group)))
		c.send(newMessage("t", "second", inGroup(group)))
		if got := r.stored("t", queue); len(got) != 2 {
			t.Errorf("queue %d has %d messages of %s", queue, len(got), group)
		}
	}
}

func TestARecalledMessageNeverArrives(t *testing.T) {
	r := start(t, "")
	r.createTopic("t", 1, "")
	c := r.client()
	recall := func(handle string) *pb.RecallMessageResponse {
		reply, err := c.RecallMessage(c.ctx(), &pb.RecallMessageRequest{Topic: named("t"), RecallHandle: handle})
		mt.Must(t, err)
		return reply
	}
	recalled := c.send(newMessage("t", "recalled", dueIn(time.Second)))
	if reply := recall(recalled.RecallHandle); reply.Status.Code != pb.Code_OK || reply.MessageId != recalled.MessageId {
		t.Fatalf("the recall gave %v", reply)
	}
	kept := c.send(newMessage("t", "kept", dueIn(time.Second)))
	mt.Eventually(t, "the later message", func() bool { return len(r.stored("t", 0)) > 0 })
	if got := r.stored("t", 0); len(got) != 1 || string(got[0].Body) != "kept" {
		t.Errorf("the queue has %v", got)
	}
	r.want(recall(kept.RecallHandle).Status, pb.Code_BAD_REQUEST, "due already")
	r.want(recall("forged").Status, pb.Code_BAD_REQUEST, "not a recall handle")
}

func TestNamespacesSeparateTopics(t *testing.T) {
	r := start(t, "")
	r.createTopic("t", 1, "")
	r.createTopic("dev%t", 1, "")
	m := newMessage("t", "by the resource")
	m.Topic.ResourceNamespace = "dev"
	r.client().send(m)
	r.client("x-mq-namespace", "dev").send(newMessage("t", "by the header"))
	if inside, outside := len(r.stored("dev%t", 0)), len(r.stored("t", 0)); inside != 2 || outside != 0 {
		t.Errorf("%d are in the namespace, and %d outside", inside, outside)
	}
	r.want(r.client("x-mq-namespace", "prod").route("t").Status, pb.Code_TOPIC_NOT_FOUND, "prod%t")
	r.want(r.client("x-mq-namespace", "a%b").route("t").Status, pb.Code_ILLEGAL_TOPIC, "ends a namespace")
}
