package kubernetes

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/decision"
	"github.com/tidemarkmq/tidemark/internal/eventually"
	"github.com/tidemarkmq/tidemark/test/harness"
	"github.com/tidemarkmq/tidemark/test/interop/driver"
	"github.com/tidemarkmq/tidemark/test/sdks/sdk"
)

var binary string

func TestMain(m *testing.M) {
	driver.ServeIfAsked()
	sdk.ServeIfAsked()
	harness.Main(m.Run, &binary)
}

const topic = "orders"

// The second revision adds a plugin, and makes it the policy.
const (
	installed = image + "nodes: %d\nconfig:\n  storage: {min_free: 32MiB}\n  admin: {token: {prometheus: {token_file: prometheus.token, role: metrics}}}\n"
	upgraded  = installed + "  policy: {use: mine}\n  plugin: {mine: {command: [/plugins/mine]}}\nplugins: [{name: mine, image: mine, path: /opt/mine}]\n"
)

func startCluster(t *testing.T, nodes int) *cluster {
	t.Parallel()
	plugin := filepath.Join(t.TempDir(), "mine")
	build := exec.Command("go", "build", "-o", plugin, "./plugins/policy-maxoffset")
	build.Dir = harness.Must(harness.Root())(t)
	check(t, build.Run())
	secret := map[string]string{}
	for _, key := range []string{"admin.token", "admin.secret", "replication.secret", "sealing.key", "prometheus.token"} {
		secret[key] = rand.Text() + rand.Text()
	}
	c := newCluster(t, map[string]map[string]string{"tidemark": secret}, map[string]string{"/usr/bin/broker": binary, "/opt/mine": plugin})
	c.install(render(t, fmt.Sprintf(installed, nodes)))
	for i := range nodes {
		c.awaitReady(i)
	}
	c.exec(0, "topic", "create", topic, "--user", "admin")
	return c
}

func TestOneNode(t *testing.T) {
	c := startCluster(t, 1)
	app := c.startApp()
	c.revise(1)
	c.delete(0)
	c.start(0)
	c.awaitReady(0)
	app.checkNothingIsLost()
}

func TestThreeNodes(t *testing.T) {
	c := startCluster(t, 3)
	app := c.startApp()
	check(t, c.runHook())
	c.revise(3)
	for _, i := range []int{2, 1, 0} {
		c.delete(i)
		app.awaitSends() // which this node misses
		if i == 2 {
			if err := c.runHook("--wait", "2s"); err == nil || !strings.Contains(err.Error(), "n2: unreachable") {
				t.Errorf("an upgrade may begin while a node is down: %v", err)
			}
		}
		missed := c.applied((i + 1) % 3)
		c.start(i)
		if c.awaitReady(i); c.applied(i) < missed {
			t.Errorf("pod %d is ready before it has caught up", i)
		}
	}
	app.checkNothingIsLost()

	// A node without a majority is taken out of the Service, and left alive.
	c.delete(1)
	c.delete(2)
	eventually.True(t, "the last pod not to be ready", func() bool { return c.status(0, c.broker().ReadinessProbe.HTTPGet.Path, "") != http.StatusOK })
	if status := c.status(0, c.broker().LivenessProbe.HTTPGet.Path, ""); status != http.StatusOK {
		t.Errorf("its liveness probe gets %d", status)
	}
}

// revise puts the second revision in force, for pods that start from now on.
func (c *cluster) revise(nodes int) {
	old := c.set.Spec
	c.release = render(c.T, fmt.Sprintf(upgraded, nodes))
	next := c.set.Spec
	if reflect.DeepEqual(old.Template.Annotations, next.Template.Annotations) {
		c.Error("a new configuration alone would restart no pod")
	}
	if old.Template, old.Replicas = next.Template, next.Replicas; !reflect.DeepEqual(old, next) {
		c.Error("the upgrade changes what a StatefulSet keeps fixed")
	}
}

func (c *cluster) status(index int, path, token string) int {
	request := harness.Must(http.NewRequestWithContext(c.Context(), http.MethodGet, "http://"+c.podIP(index)+":8091"+path, nil))(c)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	check(c.T, err)
	defer response.Body.Close()
	return response.StatusCode
}

// applied is how much of the log a node has, by its own account.
func (c *cluster) applied(index int) int64 {
	api := adminapi.NewClient("http://"+c.podIP(index)+":8091", "")
	api.Secure(c.secrets["tidemark"]["admin.token"], nil)
	return harness.Must(adminapi.Get[adminapi.Replication](c.Context(), api, "/replication"))(c).Nodes[index].Position
}

// app is a stock producer of each protocol. They know only the Service, and send until the check.
type app struct {
	*cluster
	remoting *driver.Process
	stop     func()

	mu    sync.Mutex
	acked map[string][]string // bodies, by protocol
}

func (c *cluster) startClient(p *driver.Process, name string, kind driver.Kind, port string) {
	harness.Must(p.Call(driver.Request{Op: "start", Name: name, Client: &driver.Client{
		Kind: kind, NameServer: c.serviceIP() + port, Group: name, From: "first", Stock: true,
		User: "admin", Secret: c.secrets["tidemark"]["admin.secret"], Subscriptions: []driver.Subscription{{Topic: topic}},
	}}))(c)
}

func (c *cluster) startApp() *app {
	a := &app{cluster: c, acked: map[string][]string{}}
	a.remoting = harness.Must(driver.Launch(driver.Go, c.TempDir(), c.serviceIP()+":9876"))(c)
	c.Cleanup(a.remoting.Kill)
	grpc := harness.Must(sdk.Launch(sdk.Go, c.TempDir()))(c)
	c.Cleanup(grpc.Kill)
	c.startClient(a.remoting, "remoting", driver.Producer, ":9876")
	c.startClient(grpc, "grpc", driver.Producer, ":8081")

	ctx, cancel := context.WithCancel(c.Context())
	var sending sync.WaitGroup
	sending.Go(func() { a.produce(ctx, a.remoting, "remoting", "sync") })
	sending.Go(func() { a.produce(ctx, grpc, "grpc", "") })
	a.stop = func() { cancel(); sending.Wait() }
	c.Cleanup(a.stop)
	a.awaitSends()
	return a
}

func (a *app) produce(ctx context.Context, p *driver.Process, name, mode string) {
	for i := 0; ctx.Err() == nil; i++ {
		m := driver.Message{Topic: topic, Queue: -1, Body: fmt.Sprint(name, "-", i)}
		if _, err := p.Call(driver.Request{Op: "send", Name: name, Mode: mode, Messages: []driver.Message{m}}); err == nil {
			a.mu.Lock()
			a.acked[name] = append(a.acked[name], m.Body)
			a.mu.Unlock()
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// awaitSends waits until each producer has had ten more acknowledged.
func (a *app) awaitSends() {
	a.Helper()
	for _, name := range []string{"remoting", "grpc"} {
		count := func() int {
			a.mu.Lock()
			defer a.mu.Unlock()
			return len(a.acked[name])
		}
		goal := count() + 10
		eventually.True(a, "sends by "+name, func() bool { return count() >= goal })
	}
}

// checkNothingIsLost has a new group read the topic, which the plugin must let it do.
func (a *app) checkNothingIsLost() {
	a.awaitSends()
	a.stop()
	a.startClient(a.remoting, "audit", driver.Push, ":9876")
	missing := slices.Concat(a.acked["remoting"], a.acked["grpc"])
	a.Logf("%d messages were acknowledged", len(missing))
	eventually.NoError(a, "every message", func() error {
		heard := map[string]bool{}
		for _, m := range a.remoting.Heard("audit") {
			heard[m.Body] = true
		}
		if missing = slices.DeleteFunc(missing, func(body string) bool { return heard[body] }); len(missing) > 0 {
			return fmt.Errorf("%d are missing, such as %s", len(missing), missing[0])
		}
		return nil
	})
	var start decision.Decision
	check(a.T, json.Unmarshal([]byte(a.exec(0, "trace", "--group", "audit", "--kind", "start", "--limit", "1", "--json")), &start))
	if start.Policy != "mine" {
		a.Errorf("the plugin did not start the group: %+v", start)
	}
	token := a.secrets["tidemark"]["prometheus.token"]
	if got := []int{a.status(0, "/metrics", ""), a.status(0, "/metrics", token), a.status(0, "/api/v1/topics", token)}; !slices.Equal(got, []int{401, 200, 403}) {
		a.Errorf("metrics with no token and with Prometheus's, and topics with that, get %v", got)
	}
}
