package quotas

import (
	"crypto/rand"
	"encoding/base64"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/eventually"
	"github.com/tidemarkmq/tidemark/internal/message"
	"github.com/tidemarkmq/tidemark/internal/remoting"
	"github.com/tidemarkmq/tidemark/test/harness"
	"github.com/tidemarkmq/tidemark/test/interop/driver"
)

var binary string

func TestMain(m *testing.M) {
	driver.ServeIfAsked()
	_ = flag.Set("test.parallel", "32") // the cases mostly wait
	harness.Main(m.Run, &binary)
}

const secret = "the-secret" // of every user

// options lists root, and a user who may use every topic and group for each "NAME: KEYS".
func options(t *testing.T, users ...string) harness.Options {
	toml := "messages.delay_levels = '100ms'\nacl.user.root = { secret_env = 'SECRET', admin = true }\n"
	for _, user := range users {
		name, keys, _ := strings.Cut(user, ":")
		toml += fmt.Sprintf("acl.user.%s = { secret_env = 'SECRET', publish = '*', subscribe = '*', groups = '*', %s }\n", name, keys)
	}
	return harness.Options{Binary: binary, Dir: t.TempDir(), TOML: toml, Env: []string{"SECRET=" + secret}}
}

type broker struct {
	*harness.Broker
	t *testing.T
}

func start(t *testing.T, o harness.Options) broker {
	b := harness.Must(harness.Start(o))(t)
	t.Cleanup(func() { must(t, b.Stop()) })
	return broker{b, t}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t *testing.T, got any, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		t.Fatalf("want %q in: %v", want, got)
	}
}

// noise gives a body that no client can compress by much.
func noise(size int) string {
	raw := make([]byte, size)
	_, _ = rand.Read(raw) // it never fails
	return base64.StdEncoding.EncodeToString(raw)[:size]
}

func (b broker) dial(user, address string) *client.Conn {
	b.t.Helper()
	conn := harness.Must(client.Dial(b.t.Context(), address, client.Options{Access: client.Access{User: user, Secret: secret}}))(b.t)
	b.t.Cleanup(conn.Close)
	return conn
}

func (b broker) as(user string) *client.Conn { return b.dial(user, b.Address) }

func (b broker) create(topic string, queues int) {
	b.t.Helper()
	harness.Must(b.as("root").Do(b.t.Context(), remoting.CreateTopic, nil, remoting.String("topic", topic),
		remoting.Int("readQueueNums", queues), remoting.Int("writeQueueNums", queues), remoting.Int("perm", 6)))(b.t)
}

// send gives the message's handle. It creates the topic if need be.
func (b broker) send(conn *client.Conn, topic string, queue int, body string, properties message.Properties) (int64, error) {
	fields := client.SendFields(remoting.MessageQueue{Topic: topic, QueueID: queue}, time.Now(), properties)
	reply, err := conn.Do(b.t.Context(), remoting.SendMessageV2, []byte(body), fields[:]...)
	if err != nil {
		return 0, err
	}
	_, handle, err := message.ParseOffsetID(string(reply.Field("msgId")))
	return handle, err
}

func (b broker) stored(topic string) int64 {
	b.t.Helper()
	return harness.Must(b.as("root").Offset(b.t.Context(), remoting.GetMaxOffset, topic, 0))(b.t)
}

// metric reads one series of tidemark_quota_NAME.
func (b broker) metric(name, user, quota string) int64 {
	b.t.Helper()
	page := harness.Must(b.Get("/metrics"))(b.t)
	m := regexp.MustCompile(fmt.Sprintf(`(?m)^tidemark_quota_%s\{.*quota=%q,user=%q\} (.*)$`, name, quota, user)).FindSubmatch(page)
	if m == nil {
		b.t.Fatalf("there is no %s of %s's %s", name, user, quota)
	}
	return int64(harness.Must(strconv.ParseFloat(string(m[1]), 64))(b.t))
}

func (b broker) await(name, user, quota string, want int64) {
	b.t.Helper()
	eventually.True(b.t, fmt.Sprintf("%s of %s's %s to be %d", name, user, quota, want), func() bool { return b.metric(name, user, quota) == want })
}

func (b broker) doctor() string {
	out, _ := b.Command("doctor").CombinedOutput() // it fails if it finds anything
	return strings.Join(strings.Fields(string(out)), " ")
}

func (b broker) reload(old, text string) {
	b.t.Helper()
	file := string(harness.Must(os.ReadFile(b.ConfigFile()))(b.t))
	contains(b.t, file, old)
	must(b.t, os.WriteFile(b.ConfigFile(), []byte(strings.Replace(file, old, text, 1)), 0o600))
	if out, err := b.Command("reload").CombinedOutput(); err != nil {
		b.t.Fatalf("%v: %s", err, out)
	}
}
