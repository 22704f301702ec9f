//go:build long

package limits

import (
	"bytes"
	"context"
	"fmt"
	"testing"
	"time"

	pb "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/remoting"
	"github.com/tidemarkmq/tidemark/test/harness"
)

func (f *fan) do(conn *client.Conn, code remoting.Code, body string, fields ...remoting.Field) {
	f.Helper()
	_, err := conn.Do(f.ctx, code, []byte(body), fields...)
	must(f, err)
}

func (f *fan) createTopic(name string, queues int) {
	f.do(f.producer, remoting.CreateTopic, "", remoting.String("topic", name), remoting.Int("readQueueNums", queues), remoting.Int("writeQueueNums", queues), remoting.Int("perm", 6))
}

func (f *fan) beat(conn *client.Conn, group, topic string, member int) {
	f.do(conn, remoting.Heartbeat, fmt.Sprintf(`{"clientID":"c%d","consumerDataSet":[{"groupName":%q,"consumeType":"CONSUME_PASSIVELY",`+
		`"messageModel":"CLUSTERING","subscriptionDataSet":[{"topic":%q,"subString":"*"}]}]}`, member, group, topic))
}

// route returns once the broker has seen the calls that were begun on conn before.
func (f *fan) route(conn *grpc.ClientConn, id string) {
	_, err := pb.NewMessagingServiceClient(conn).QueryRoute(metadata.AppendToOutgoingContext(f.ctx, "x-mq-client-id", id), &pb.QueryRouteRequest{Topic: &pb.Resource{Name: fanQueue.Topic}})
	must(f, err)
}

// What a client can have is held to what the budget charges for it, and the rest to what the manual says.
func TestMemoryOfEachItem(t *testing.T) {
	for _, item := range []struct {
		name    string
		count   int
		mostKiB float64
		make    func(f *fan, count int)
	}{
		{"connection", 2000, 32, func(f *fan, count int) {
			for range count {
				must(f, f.join(open(f, f.broker.Address), "g"))
			}
		}},
		{"held pull", 40_000, 2, func(f *fan, count int) {
			must(f, f.join(f.producer, "g"))
			socket := dial(f, f.broker.Address)
			pull := client.Pull{Group: "g", Queue: fanQueue, Offset: 1, Max: 1, Hold: timeout, Filter: "*"}
			_, err := socket.Write(append(bytes.Repeat(pullFrame(pull), count), remoting.AppendFrame(nil, remoting.Header{Code: remoting.GetClusterInfo}, nil)...))
			must(f, err)
			_, err = remoting.NewStream(socket, 4<<10).Next()
			must(f, err)
		}},
		{"gRPC connection with its client", 1000, 64 + 8, func(f *fan, count int) {
			for i := range count {
				f.route(dialGRPC(f, f.broker), fmt.Sprint("c", i))
			}
		}},
		{"gRPC receive", 3000, 24 + 2, func(f *fan, count int) {
			for range count / 1000 {
				conn := dialGRPC(f, f.broker)
				for range 1000 {
					_, err := startReceive(f.ctx, conn, "g", fanQueue.Topic, timeout)
					must(f, err)
				}
				f.route(conn, "g")
			}
		}},
		{"queue with a message", 40 * 1024, 2, func(f *fan, count int) {
			for topic := range count / 1024 {
				f.createTopic(fmt.Sprint("t", topic), 1024)
				var last *client.Pending
				for queue := range 1024 {
					fields := client.SendFields(remoting.MessageQueue{Topic: fmt.Sprint("t", topic), QueueID: queue}, time.Now(), nil)
					last = f.producer.Start(remoting.SendMessageV2, []byte("x"), fields[:]...)
				}
				reply, err := last.Wait(f.ctx)
				must(f, err)
				must(f, reply.Err())
			}
		}},
		{"group with a member and a retry topic", 3000, 32, func(f *fan, count int) {
			f.each(func(first int) error {
				for i := first; i < count; i += fanGroups {
					f.beat(f.producer, fmt.Sprint("g", i), fanQueue.Topic, 0)
				}
				return nil
			})
		}},
		{"position", 40 * 1024, 8, func(f *fan, count int) {
			f.createTopic("wide", 1024)
			for i := range count / 1024 {
				f.beat(f.producer, fmt.Sprint("g", i), "wide", 0)
				var queries [1024]*client.Pending
				for queue := range queries {
					queries[queue] = f.producer.Start(remoting.QueryConsumerOffset, nil, remoting.String("consumerGroup", fmt.Sprint("g", i)), remoting.String("topic", "wide"), remoting.Int("queueId", queue))
				}
				for _, query := range queries {
					reply, err := query.Wait(f.ctx)
					must(f, err)
					must(f, reply.Err())
				}
			}
		}},
	} {
		t.Run(item.name, func(t *testing.T) {
			// The collector keeps close behind, so that garbage adds little.
			b, err := harness.Start(harness.Options{Binary: binary, Dir: t.TempDir(), TOML: fanConfig, Env: []string{"GOGC=15"}})
			must(t, err)
			t.Cleanup(func() { must(t, b.Stop()) })
			ctx, cancel := context.WithTimeout(t.Context(), 5*timeout)
			defer cancel()
			f := &fan{t, ctx, b, open(t, b.Address)}
			must(t, send(t, f.producer, remoting.SendMessageV2, fanQueue.Topic, []byte("first"), nil))
			before := harness.Must(memory(b.Pid()))(t)
			item.make(f, item.count)
			kib := (harness.Must(memory(b.Pid()))(t) - before) * 1024 / float64(item.count)
			if t.Logf("each takes %.1f KiB", kib); kib > item.mostKiB {
				t.Errorf("want at most %.1f KiB", item.mostKiB)
			}
		})
	}
}
