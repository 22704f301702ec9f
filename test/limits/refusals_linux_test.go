package limits

import (
	"bytes"
	"context"
	byteorder "encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/eventually"
	"github.com/tidemarkmq/tidemark/internal/message"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

const timeout = time.Minute

func dial(t testing.TB, address string) net.Conn {
	t.Helper()
	socket, err := net.Dial("tcp", address)
	must(t, err)
	t.Cleanup(func() { socket.Close() })
	return socket
}

func open(t testing.TB, address string) *client.Conn {
	t.Helper()
	conn, err := client.Dial(t.Context(), address, client.Options{})
	must(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func send(t testing.TB, conn *client.Conn, code remoting.Code, topic string, body []byte, properties message.Properties) error {
	fields := client.SendFields(remoting.MessageQueue{Topic: topic}, time.Now(), properties)
	fields[11] = remoting.Bool("m", code == remoting.SendBatchMessage)
	ctx, cancel := context.WithTimeout(t.Context(), timeout) // the client's own limit is short for a crowded broker
	defer cancel()
	_, err := conn.Do(ctx, code, body, fields[:]...)
	return err
}

func jsonFrame(header string) []byte {
	frame := byteorder.BigEndian.AppendUint32(nil, uint32(4+len(header)))
	return append(byteorder.BigEndian.AppendUint32(frame, uint32(len(header))), header...)
}

func TestABadFrameEndsOnlyItsConnection(t *testing.T) {
	b := capped(t)
	fields := make([]remoting.Field, remoting.MaxFields+1)
	for i := range fields {
		fields[i] = remoting.Int(fmt.Sprint("f", i), i)
	}
	for name, input := range map[string][]byte{
		"a frame over the limit, by its first bytes": {1, 0, 0, 0, 0, 0, 0, 2},
		"a header longer than its frame":             {0, 0, 0, 8, 0, 0, 1, 0, 0, 0, 0, 0},
		"too many fields":                            remoting.AppendFrame(nil, remoting.Header{Code: remoting.GetRoute}, nil, fields...),
		"a deep header":                              jsonFrame(`{"code":105,"x":` + strings.Repeat("[", 1<<20) + strings.Repeat("]", 1<<20) + "}"),
	} {
		socket := dial(t, b.Address)
		must(t, socket.SetDeadline(time.Now().Add(timeout)))
		_, err := socket.Write(input)
		must(t, err)
		if reply, err := io.ReadAll(socket); len(reply) > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("%s: got %q, %v", name, reply, err)
		}
	}
	must(t, send(t, open(t, b.Address), remoting.SendMessageV2, "T", []byte("x"), nil))
}

// Each case must pass at its limit, and be refused one past it with a remark that gives the limit.
//
// Limit: A client id
// Limit: A body, or a whole batch
// Limit: A batch
// Limit: A name
// Limit: Queues of one topic
// Limit: The length of a filter
// Limit: Tags in a filter, and mentions of properties
func TestEachLimitHoldsExactly(t *testing.T) {
	b := capped(t)
	c, ctx := connect(t, b), t.Context()
	must(t, c.CreateTopic(ctx, "T", 1))
	joined := 0
	join := func(conn *client.Conn, id, group string, subscriptions ...remoting.Subscription) error {
		if joined++; group == "" {
			group = fmt.Sprint("g", joined)
		}
		return conn.DoJSON(ctx, remoting.Heartbeat, remoting.HeartbeatData{ClientID: id, Consumers: []remoting.ConsumerData{
			{Group: group, Type: remoting.PushConsumer, Model: remoting.Clustering, Subscriptions: subscriptions},
		}}, nil)
	}
	filter := func(conn *client.Conn, kind, expression string) error {
		return join(conn, "c", "", remoting.Subscription{Topic: "T", Type: kind, Expression: expression})
	}
	list := func(n int, format, between string) string {
		items := make([]string, n)
		for i := range items {
			items[i] = fmt.Sprintf(format, i)
		}
		return strings.Join(items, between)
	}
	for _, limit := range []struct {
		name string
		most int
		try  func(conn *client.Conn, n int) error
	}{
		{"body", 4 << 20, func(conn *client.Conn, n int) error {
			return send(t, conn, remoting.SendMessageV2, "T", make([]byte, n), nil)
		}},
		{"batch", 65536, func(conn *client.Conn, n int) error {
			return send(t, conn, remoting.SendBatchMessage, "T", bytes.Repeat(remoting.AppendBatchItem(nil, remoting.BatchItem{Body: []byte("x")}), n), nil)
		}},
		{"topic name", 127, func(conn *client.Conn, n int) error {
			return send(t, conn, remoting.SendMessageV2, strings.Repeat("t", n), []byte("x"), nil)
		}},
		{"group name", 120, func(conn *client.Conn, n int) error { return join(conn, "c", strings.Repeat("g", n)) }},
		{"client id", 1024, func(conn *client.Conn, n int) error { return join(conn, strings.Repeat("c", n), "") }},
		{"queues", 1024, func(_ *client.Conn, n int) error { return c.CreateTopic(ctx, "wide", n) }},
		{"subscriptions", 4096, func(conn *client.Conn, n int) error {
			subscriptions := make([]remoting.Subscription, n)
			for i := range subscriptions {
				subscriptions[i] = remoting.Subscription{Topic: fmt.Sprint("t", i), Expression: "*"}
			}
			return join(conn, "c", "", subscriptions...)
		}},
		{"groups of a connection", 4096, func(conn *client.Conn, n int) (err error) {
			for i := 0; i < n && err == nil; i++ {
				_, err = conn.Pull(ctx, client.Pull{Group: fmt.Sprint("many", i), Queue: remoting.MessageQueue{Topic: "T"}, Max: 1, Filter: "*"})
			}
			return err
		}},
		{"filter length", 65536, func(conn *client.Conn, n int) error { return filter(conn, "TAG", strings.Repeat("a", n)) }},
		{"filter tags", 1024, func(conn *client.Conn, n int) error { return filter(conn, "TAG", list(n, "t%d", "||")) }},
		{"filter names", 1024, func(conn *client.Conn, n int) error { return filter(conn, "SQL92", list(n, "p%d = 1", " OR ")) }},
	} {
		if err := limit.try(open(t, b.Address), limit.most); err != nil {
			t.Errorf("%s, at the limit: %v", limit.name, err)
		}
		refusal, ok := errors.AsType[*remoting.Error](limit.try(open(t, b.Address), limit.most+1))
		if !ok || !strings.Contains(refusal.Remark, fmt.Sprint(limit.most)) {
			t.Errorf("%s, past the limit: %v", limit.name, refusal)
		}
	}
}

func TestWhatIsFarPastALimitIsRefused(t *testing.T) {
	b := capped(t)
	conn := open(t, b.Address)
	do := func(code remoting.Code, body string) error {
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		defer cancel()
		_, err := conn.Do(ctx, code, []byte(body))
		return err
	}
	for want, err := range map[string]error{
		"250000 objects": do(remoting.Heartbeat, `{"clientID":"c","consumerDataSet":[`+strings.Repeat("{},", 5<<20)+`{}]}`),
		"1000000 values": do(remoting.LockQueues, `{"mqSet":[`+strings.Repeat("0,", 7<<20)+`0]}`),
		"depth":          do(remoting.Heartbeat, strings.Repeat("[", 7<<20)+strings.Repeat("]", 7<<20)),
		"256":            do(remoting.CheckClientConfig, `{"subscriptionData":{"expressionType":"SQL92","subString":"`+strings.Repeat("(", 60_000)+`"}}`),
		"32767":          send(t, conn, remoting.SendMessageV2, "T", []byte("x"), message.Properties(nil).Append("k", strings.Repeat("v", 15<<20))),
	} {
		if refusal, ok := errors.AsType[*remoting.Error](err); !ok || !strings.Contains(refusal.Remark, want) || len(refusal.Remark) > 1024 {
			t.Errorf("want %q, and briefly, in: %.1100v", want, err)
		}
	}
}

func TestHeldPullsPastTheLimitAreAnsweredAtOnce(t *testing.T) {
	b := capped(t)
	must(t, connect(t, b).CreateTopic(t.Context(), "T", 1))
	conn := open(t, b.Address)
	pull := client.Pull{Group: "g", Queue: remoting.MessageQueue{Topic: "T"}, Max: 1, Hold: time.Minute, Filter: "*"}
	fields := pull.Fields()
	var last *client.Pending
	for range 65536 + 1 {
		last = conn.Start(remoting.PullMessage, nil, fields[:]...)
	}
	ctx, cancel := context.WithTimeout(t.Context(), timeout/2) // less than a pull is held
	defer cancel()
	if reply, err := last.Wait(ctx); err != nil || reply.Code == remoting.Success {
		t.Errorf("got %+v, %v", reply, err)
	}
}

func TestConnectionsPastTheLimitAreClosed(t *testing.T) {
	b := start(t, "")
	must(t, b.Stop())
	config, err := os.ReadFile(b.ConfigFile()) // [listen] is its last table
	must(t, err)
	must(t, os.WriteFile(b.ConfigFile(), append(config, "max_connections = 2\n"...), 0o600))
	serve := b.Command("serve")
	must(t, serve.Start())
	defer func() { must(t, errors.Join(serve.Process.Signal(os.Interrupt), serve.Wait())) }()
	eventually.True(t, "the broker", b.Healthy)

	ask := func(conn *client.Conn) error {
		_, err := conn.Do(t.Context(), remoting.GetClusterInfo, nil)
		return err
	}
	first, second := open(t, b.Address), open(t, b.Address)
	must(t, errors.Join(ask(first), ask(second)))
	if err := ask(open(t, b.Address)); !errors.Is(err, client.ErrClosed) {
		t.Errorf("a third connection got %v", err)
	}
	first.Close()
	eventually.True(t, "the free place", func() bool { return ask(open(t, b.Address)) == nil })
}
