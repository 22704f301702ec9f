package remoting

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

// The Go client cuts routes and offset tables as text, so the exact bytes matter.
func TestBodiesAreWrittenAsClientsNeed(t *testing.T) {
	for want, body := range map[string]any{
		`{"brokerDatas":[{"brokerAddrs":{0:"h:1",2:"h:2"},"brokerName":"b","cluster":"c"}],"filterServerTable":{},` +
			`"queueDatas":[{"brokerName":"b","perm":6,"readQueueNums":4,"topicSysFlag":0,"writeQueueNums":8}]}`: &Route{
			Brokers: []BrokerData{{IntMap[string]{2: "h:2", 0: "h:1"}, "b", "c"}},
			Queues:  []QueueData{{BrokerName: "b", Perm: 6, ReadQueues: 4, WriteQueues: 8}},
		},
		`{"offsetTable":{{"brokerName":"b","queueId":0,"topic":"t"}:42,{"brokerName":"b","queueId":1,"topic":"t"}:-1}}`: &OffsetTable{
			QueueMap[int64]{{"b", 1, "t"}: -1, {"b", 0, "t"}: 42},
		},
		`{"lockOKMQSet":[{"brokerName":"b","queueId":1,"topic":"t"}]}`: &LockResult{[]MessageQueue{{"b", 1, "t"}}},
	} {
		if got, err := Marshal(body); string(got) != want || err != nil {
			t.Errorf("got  %s, %v\nwant %s", got, err, want)
		}
		strict, err := MarshalStrict(body)
		if err != nil || !json.Valid(strict) {
			t.Errorf("strictly: %s, %v", strict, err)
		}
		for _, text := range []string{want, string(strict), strings.NewReplacer("{", "{\n\t", ":{", " : {", "}:", "} :", "0:", "0 :").Replace(want)} {
			read := reflect.New(reflect.TypeOf(body).Elem()).Interface()
			if err := Unmarshal([]byte(text), read); err != nil || !reflect.DeepEqual(read, body) {
				t.Errorf("%s was read as %+v, %v", text, read, err)
			}
		}
	}
	if got, _ := Marshal(ConsumerList{}); string(got) != `{"consumerIdList":[]}` {
		t.Errorf("an empty list is %s", got)
	}
}

func TestHeartbeatsOfEachClient(t *testing.T) {
	want := HeartbeatData{ClientID: "c", Producers: []ProducerData{{"p"}}, Consumers: []ConsumerData{{
		Group: "g", Type: PushConsumer, Model: Clustering, From: FromFirst,
		Subscriptions: []Subscription{{Topic: "t", Expression: "a || 😀", Type: ExpressionTag, Version: 1700000000123456789}},
	}}}
	ours, err := Marshal(want)
	if err != nil || !bytes.Contains(ours, []byte(`"codeSet":[97,1772899]`)) { // Java's hashes
		t.Errorf("wrote %s, %v", ours, err)
	}
	around := func(consumer string) string {
		return `{"clientID":"c","producerDataSet":[{"groupName":"p"}],"consumerDataSet":[{"groupName":"g",` + consumer + `}]}`
	}
	for name, body := range map[string]string{
		"ours": string(ours),
		"Go": around(`"consumeType":"CONSUME_PASSIVELY","messageModel":"CLUSTERING","consumeFromWhere":"CONSUME_FROM_FIRST_OFFSET",` +
			`"subscriptionDataSet":[{"topic":"t","subString":"a || 😀","tagsSet":["a","😀"],"codeSet":["97","7"],"subVersion":1700000000123456789,"expressionType":""}]`),
		"ordinals": around(`"consumeType":1,"messageModel":1,"consumeFromWhere":4,` +
			`"subscriptionDataSet":[{"topic":"t","subString":"a || 😀","subVersion":"1700000000123456789"}]`),
	} {
		var got HeartbeatData
		if err := Unmarshal([]byte(body), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %+v, %v", name, got, err)
		}
	}
}

func TestUnmarshalRefuses(t *testing.T) {
	for _, body := range []string{"", "{", `{"offsetTable":{{"topic":"t":1}}`, `{"offsetTable":{1:1}}`, strings.Repeat("{", 1<<20), strings.Repeat("[", 1<<20)} {
		if err := Unmarshal([]byte(body), new(OffsetTable)); !errors.Is(err, ErrMalformed) {
			t.Errorf("%.40s: %v", body, err)
		}
	}
}

// FuzzUnmarshal checks that standard JSON is left alone, and that no body panics.
func FuzzUnmarshal(f *testing.F) {
	f.Add([]byte(`{"offsetTable":{{"brokerName":"b","queueId":0,"topic":"}:\""}:42},"brokerDatas":[{"brokerAddrs":{0:"h"}}]}`))
	f.Add([]byte(`{"a":[1,{"b":2},3],"c":"{1:2}","consumerDataSet":[{"consumeType":1,"subscriptionDataSet":[{"subVersion":"1"}]}]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		if quoted := quoteKeys(body); json.Valid(body) && !bytes.Equal(quoted, body) {
			t.Errorf("became %s", quoted)
		}
		for _, into := range []any{new(OffsetTable), new(Route), new(HeartbeatData)} {
			if err := Unmarshal(body, into); err != nil && !errors.Is(err, ErrMalformed) {
				t.Error(err)
			}
		}
	})
}

// FuzzMarshal checks that no text, as key or value, is taken for a bare key.
func FuzzMarshal(f *testing.F) {
	for _, seed := range []string{`"\/0`, `/0`, `\/`, `"}:1,{"`, "<\u2028>"} {
		f.Add(seed, int64(-1))
	}
	f.Fuzz(func(t *testing.T, text string, n int64) {
		type body struct {
			Plain  map[string]string
			Queues QueueMap[IntMap[string]]
		}
		var got body
		want := body{map[string]string{text: text}, QueueMap[IntMap[string]]{{text, 1, text}: {n: text}}}
		encoded, err := Marshal(want)
		if err == nil {
			err = Unmarshal(encoded, &got)
		}
		if err != nil || utf8.ValidString(text) && !reflect.DeepEqual(got, want) {
			t.Errorf("%s was read as %+v, %v", encoded, got, err)
		}
	})
}
