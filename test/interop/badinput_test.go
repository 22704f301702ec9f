package interop

import (
	"encoding/binary"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/tidemarkmq/tidemark/test/harness"
	"github.com/tidemarkmq/tidemark/test/interop/driver"
)

func TestOversizedMessages(t *testing.T) {
	each(t, currentClients, func(s *scene) {
		s.createTopic(1)
		p, largest := s.start(driver.Client{Kind: driver.Producer, Codec: "none"}), strings.Repeat("x", 4<<20)
		_, err := p.trySend("sync", s.message(largest+"x"))
		s.refused(err, resIllegal, "body")
		_, err = p.trySend("sync", s.message("m", "big", strings.Repeat("x", 33_000)))
		s.refused(err, resIllegal, "properties")

		p.send(s.message(largest))
		s.start(driver.Client{}).awaitOnly(largest)
	})
}

// batchItem is one message of a batch's body.
func batchItem(body, properties string) []byte {
	item := binary.BigEndian.AppendUint32(nil, uint32(22+len(body)+len(properties)))
	item = append(item, make([]byte, 12)...)
	item = append(binary.BigEndian.AppendUint32(item, uint32(len(body))), body...)
	return append(binary.BigEndian.AppendUint16(item, uint16(len(properties))), properties...)
}

// Stock clients catch most of these themselves, so they go on the wire as they are.
func TestBadRequests(t *testing.T) {
	s := newScene(t, golang)
	s.createTopic(1)
	type request struct {
		code   int
		fields fields
		body   []byte
	}
	send := func(topic, properties string) request {
		return request{reqSend, sendFields(topic, properties), []byte("x")}
	}
	batch := func(items ...[]byte) request {
		r := request{reqSend, sendFields(s.topic, ""), slices.Concat(items...)}
		r.fields["batch"] = true
		return r
	}
	filter := func(sql string) request {
		return request{code: reqCheckFilter, body: harness.Must(json.Marshal(fields{
			"clientId": "raw", "group": s.group, "subscriptionData": fields{"topic": s.topic, "expressionType": "SQL92", "subString": sql},
		}))(s)}
	}
	group := func(name string) request {
		return request{code: reqPull, fields: fields{
			"consumerGroup": name, "topic": s.topic, "queueId": 0, "queueOffset": 0, "maxMsgNums": 1, "sysFlag": 4,
			"commitOffset": 0, "suspendTimeoutMillis": 0, "subVersion": 0, "subscription": "*", "expressionType": "TAG",
		}}
	}
	good := batchItem("good", "")

	for _, c := range []struct {
		name             string
		request          request
		tidemark, apache int
		cause            string
	}{
		{"illegal topic", send("no spaces", ""), resBadParameter, resBadParameter, "topic"},
		{"long topic", send(strings.Repeat("t", 128), ""), resBadParameter, resBadParameter, "127"},
		{"system topic", send("SCHEDULE_TOPIC_XXXX", ""), resNoPermission, resNoPermission, "topic"},
		{"illegal group", group("no spaces"), resNoGroup, resNoGroup, "group"},
		{"long group", group(strings.Repeat("g", 256)), resNoGroup, resNoGroup, "group"},
		{"delay that is no number", send(s.topic, "TIMER_DELAY_SEC\x01soon"), resIllegal, resIllegal, "timer_delay_sec"},
		{"cut batch", batch(good, good[:len(good)-3]), resIllegal, resError, "batch"},
		{"wrong filter", filter("a = = 1"), resBadFilter, resBadFilter, "filter"},
		{"long filter", filter("a = '" + strings.Repeat("x", 1<<20) + "'"), resBadFilter, resOK, "long"},
		{"deep filter", filter(strings.Repeat("NOT ", 2000) + "a"), resBadFilter, resOK, "deep"},
	} {
		reply, want := s.ask(s.address, c.request.code, c.request.fields, c.request.body), c.tidemark
		if *apache {
			want = c.apache
		} else if !strings.Contains(strings.ToLower(reply.Remark), c.cause) {
			s.Errorf("%s: the remark does not say %q: %.300q", c.name, c.cause, reply.Remark)
		}
		if reply.Code != want {
			s.Errorf("%s: want code %d, got %d: %.300q", c.name, want, reply.Code, reply.Remark)
		}
	}

	whole := batch(batchItem("marker", ""))
	s.tell(whole.code, whole.fields, whole.body)
	s.start(driver.Client{}).awaitOnly("marker")
}
