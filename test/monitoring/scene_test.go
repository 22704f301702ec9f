package monitoring

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/message"
	"github.com/tidemarkmq/tidemark/internal/pause"
	"github.com/tidemarkmq/tidemark/internal/remoting"
	"github.com/tidemarkmq/tidemark/test/harness"
)

var binary string

func TestMain(m *testing.M) { harness.Main(m.Run, &binary) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The topics "brief" and "brief-held" keep their messages for two seconds, and no longer for a group whose name
// begins with "strict". The group "late" waits for an operator. A set of one node has the metrics of replication.
const configuration = `
storage = { fsync = "interval", min_free = "32MiB", rule = [{ topic = "brief*", retention = "2s" }] }
policy.rule = [{ group = "strict-*", use = "strict" }, { group = "late", use = "cap" }]
plugin.strict = { builtin = "maxoffset", options = { keep_unread = "0s" } }
plugin.cap = { command = [%q], options = { max_replay = 0 } }
acl.user.shop = { secret_env = "SECRET", publish = ["*"], subscribe = ["*"], groups = ["*"], send_rate = "10MiB" }
replication = { node = "n0", peers = { n0 = %q }, secret_env = "SECRET" }
`

const secret = "a secret of a broker that lives for one test"

type scene struct {
	*testing.T
	prometheus
	broker   *harness.Broker
	producer *client.Conn
}

func newScene(t *testing.T) *scene {
	plugin := filepath.Join(t.TempDir(), "cap")
	build := exec.Command("go", "build", "-o", plugin, "./examples/policies/replay-cap")
	build.Dir = harness.Must(harness.Root())(t)
	check(t, build.Run())
	s := &scene{T: t, broker: harness.Must(harness.Start(harness.Options{
		Binary: binary, Dir: t.TempDir(), TOML: fmt.Sprintf(configuration, plugin, harness.Must(harness.FreeAddress())(t)), Env: []string{"SECRET=" + secret},
	}))(t)}
	t.Cleanup(s.broker.Kill)
	s.prometheus, s.producer = startPrometheus(t, s.broker.Admin), s.dial()
	check(t, s.send(t.Context()))
	return s
}

func (s *scene) dial() *client.Conn {
	conn := harness.Must(client.Dial(s.Context(), s.broker.Address, client.Options{Access: client.Access{User: "shop", Secret: secret}}))(s)
	s.Cleanup(conn.Close)
	return conn
}

// send sends one message to each topic.
func (s *scene) send(ctx context.Context) error {
	for _, topic := range []string{"brief", "brief-held", "orders"} {
		fields := client.SendFields(remoting.MessageQueue{Topic: topic}, time.Now(), nil)
		if _, err := s.producer.Do(ctx, remoting.SendMessageV2, []byte("body"), fields[:]...); err != nil {
			return err
		}
	}
	return nil
}

// keep repeats work until stop is called, or the test ends.
func (s *scene) keep(every time.Duration, work func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(s.Context())
	var working sync.WaitGroup
	working.Go(func() {
		for pause.For(ctx, every) {
			if err := work(ctx); err != nil && ctx.Err() == nil {
				s.Error(err)
				return
			}
		}
	})
	stop = func() { cancel(); working.Wait() }
	s.Cleanup(stop)
	return stop
}

// join makes conn a member that wants one topic and has asked where to start. It reads nothing. After stop it sends no heartbeat.
func (s *scene) join(conn *client.Conn, group, topic string) (stop func()) {
	beat := func(ctx context.Context) error {
		return conn.DoJSON(ctx, remoting.Heartbeat, remoting.HeartbeatData{ClientID: group, Consumers: []remoting.ConsumerData{{
			Group: group, From: remoting.FromFirst, Type: remoting.PushConsumer, Model: remoting.Clustering,
			Subscriptions: []remoting.Subscription{{Topic: topic, Expression: "*"}, {Topic: message.RetryPrefix + group, Expression: "*"}},
		}}}, nil)
	}
	check(s.T, beat(s.Context()))
	// A group that waits, or whose topic does not exist, is told no offset.
	_, _ = conn.Offset(s.Context(), remoting.QueryConsumerOffset, topic, 0, remoting.String("consumerGroup", group))
	return s.keep(10*time.Second, beat)
}

// consume has the group "billing" read on, and send back each message, to be retried and to be given up in turn.
func (s *scene) consume() {
	conn := s.dial()
	s.join(conn, "billing", "orders")
	var next int64
	s.keep(50*time.Millisecond, func(ctx context.Context) error {
		pulled, err := conn.Pull(ctx, client.Pull{Group: "billing", Queue: remoting.MessageQueue{Topic: "orders"}, Offset: next, Commit: next, Max: 32, Hold: time.Second})
		if err != nil || len(pulled.Messages) == 0 {
			return err
		}
		next += int64(len(pulled.Messages))
		_, err = conn.Do(ctx, remoting.SendBack, nil, remoting.String("group", "billing"), remoting.Int("offset", pulled.Messages[0].Handle), remoting.Int("delayLevel", -(next%2)))
		return err
	})
}

func (s *scene) command(args ...string) ([]byte, error) {
	return s.broker.Command(append(args, "--config", s.broker.ConfigFile())...).Output()
}
