package core_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/core"
	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/eventually"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// until tries again while leadership may be changing.
func until(t *testing.T, what string, try func(context.Context) error) {
	t.Helper()
	eventually.NoError(t, what, func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		return try(ctx)
	})
}

type replicaNode struct {
	*core.Broker
	name, file string
}

const token = "the-admin-token"

func (n replicaNode) api() *adminapi.Client {
	c := adminapi.NewClient("http://"+n.Admin(), "")
	c.Secure(token, nil)
	return c
}

func (n replicaNode) lead(t *testing.T) {
	until(t, n.name+" leads", func(ctx context.Context) error {
		status, err := adminapi.Post[adminapi.Replication](ctx, n.api(), "/replication/handover", adminapi.HandOverRequest{To: n.name})
		if err == nil && (status.Leader != n.name || status.Problem != "") {
			err = fmt.Errorf("%+v", status)
		}
		return err
	})
}

func (n replicaNode) get(t *testing.T, path string) (int, string) {
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+n.Admin()+path, nil)
	must(t, err)
	response, err := http.DefaultClient.Do(req)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(body)
}

// startNodes tries again if another program has taken one of the ports that it chose.
func startNodes(t *testing.T) (nodes []replicaNode) {
	until(t, "three nodes have started", func(ctx context.Context) error {
		var peers []string
		for i := range 3 {
			l, err := net.Listen("tcp", "127.0.0.1:0")
			must(t, err)
			peers = append(peers, fmt.Sprintf("n%d = %q", i, l.Addr()))
			l.Close()
		}
		nodes = nil
		for i := range 3 {
			dir := t.TempDir()
			n := replicaNode{name: fmt.Sprint("n", i), file: filepath.Join(dir, "broker.toml")}
			text := fmt.Sprintf("[admin]\ntoken_file = 'token'\n[replication]\npeers = { %s }\nsecret_file = 'secret'\n", strings.Join(peers, ", "))
			for name, content := range map[string]string{"broker.toml": text, "token": token, "secret": "a secret of the three nodes"} {
				must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
			}
			var err error
			if n.Broker, err = core.Start(ctx, core.Options{File: n.file, Node: n.name, FreePorts: true, Log: t.Output()}); err != nil {
				for _, started := range nodes {
					must(t, started.Close())
				}
				return err
			}
			t.Cleanup(func() { must(t, n.Close()) })
			nodes = append(nodes, n)
		}
		return nil
	})
	return nodes
}

func TestANodeNeedsAName(t *testing.T) {
	_, err := core.Start(t.Context(), core.Options{TOML: "replication.peers = {a = '127.0.0.1:1'}", Dir: t.TempDir(), FreePorts: true})
	if err == nil || !strings.Contains(err.Error(), "node is missing") {
		t.Errorf("got %v", err)
	}
}

func TestEveryNodeIsTheBroker(t *testing.T) {
	nodes := startNodes(t)
	first, second, third := nodes[0], nodes[1], nodes[2]
	var sent client.Receipt
	until(t, "a follower has passed a send on", func(ctx context.Context) error {
		first.lead(t)
		c, err := client.Connect(ctx, second.NameServer(), client.Options{})
		if err != nil {
			return err
		}
		defer c.Close()
		p, err := c.Producer(ctx, "orders")
		if err != nil {
			return err
		}
		queue := p.Queues()[0]
		if queue.Address != first.Address() {
			return fmt.Errorf("the route names %s, not the leader", queue.Address)
		}
		queue.Address = third.Address()
		sent, err = p.SendTo(ctx, queue, client.Message{Body: []byte("one")})
		return err
	})

	second.lead(t)
	until(t, "the old leader's message id is found", func(ctx context.Context) error {
		found, err := adminapi.Get[adminapi.Messages](ctx, third.api(), adminapi.Path("messages").With("topic", "orders", "id", sent.OffsetID))
		if err == nil && len(found.Messages) != 1 {
			t.Fatalf("it finds %+v", found)
		}
		return err
	})
	if status, _ := third.get(t, "/api/v1/topics"); status != http.StatusUnauthorized {
		t.Errorf("without the token, a follower answers %d", status)
	}

	// A reload reaches every node, so a failover does not undo it.
	for _, n := range nodes {
		text, err := os.ReadFile(n.file)
		must(t, errors.Join(err, os.WriteFile(n.file, append(text, "[policy]\nuse = 'timestamp'\n"...), 0o600)))
	}
	until(t, "the reload has outlasted a change of leader", func(ctx context.Context) error {
		second.lead(t)
		if _, err := adminapi.Post[adminapi.Policies](ctx, third.api(), "/reload", struct{}{}); err != nil {
			return err
		}
		first.lead(t)
		policies, err := adminapi.Get[adminapi.Policies](ctx, first.api(), "/policies")
		if err == nil && !slices.ContainsFunc(policies.Policies, func(p adminapi.Policy) bool { return p.Name == "timestamp" && slices.Contains(p.Roles, "default") }) {
			err = fmt.Errorf("the policies are %+v", policies)
		}
		return err
	})

	must(t, third.Close())
	until(t, "a reload names the node that it missed", func(ctx context.Context) error {
		done, err := adminapi.Post[adminapi.Policies](ctx, first.api(), "/reload", struct{}{})
		if err == nil && len(done.UnreachedNodes) != 1 {
			err = fmt.Errorf("it names %q", done.UnreachedNodes)
		}
		return err
	})

	must(t, second.Close())
	until(t, "the last node says why it cannot serve", func(context.Context) error {
		if status, body := first.get(t, "/healthz"); status != http.StatusServiceUnavailable || !strings.Contains(body, "no majority") {
			return errors.New(body)
		}
		return nil
	})
	conn, err := client.Dial(t.Context(), first.Address(), client.Options{})
	must(t, err)
	defer conn.Close()
	if _, err := conn.Do(t.Context(), remoting.SendMessageV2, nil); !remoting.HasCode(err, remoting.ServiceNotAvailable) || !strings.Contains(err.Error(), "no majority") {
		t.Errorf("a send gave %v", err)
	}
	if response, err := conn.Call(t.Context(), remoting.QueryConsumerOffset, nil); err == nil {
		t.Errorf("an offset query was answered %d, which a client would read as no offset", response.Code)
	}
}
