package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/core"
)

// clientShell runs the commands that act as RocketMQ clients against one address.
type clientShell struct {
	*testing.T
	nameServer string
}

func newClientShell(t *testing.T) clientShell {
	broker, err := core.Start(t.Context(), core.Options{Dir: t.TempDir(), FreePorts: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { broker.Close() })
	return clientShell{t, broker.NameServer()}
}

func (s clientShell) try(input, line string) (string, error) {
	ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
	defer cancel()
	var out bytes.Buffer
	root := newRoot()
	root.SetArgs(append(strings.Fields(line), "--name-server", s.nameServer))
	root.SetIn(strings.NewReader(input))
	root.SetOut(&out)
	root.SetErr(s.Output())
	err := root.ExecuteContext(ctx)
	return out.String(), err
}

func (s clientShell) run(input, line string) string {
	s.Helper()
	out, err := s.try(input, line)
	if err != nil {
		s.Fatalf("%s: %v", line, err)
	}
	return out
}

func (s clientShell) fails(line, want string) {
	s.Helper()
	if _, err := s.try("", line); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
		s.Errorf("%s: got %v, want one line with %q", line, err, want)
	}
}

func TestSendThenConsume(t *testing.T) {
	s := newClientShell(t)
	s.run("\uFEFFone\r\n\ntwo\x1b", "send orders")
	s.run("unread", "send orders three --count 2")
	got := strings.Fields(s.run("", "consume orders --group all --from FIRST --count 4"))
	if slices.Sort(got); !slices.Equal(got, []string{"one", "three", "three", "two\x1b"}) {
		t.Errorf("got %q", got)
	}
	s.fails("consume orders --group all --count 1 --timeout 50ms", "got 0 of 1 messages")

	if got := s.run("", "consume orders --group late --timeout 50ms"); got != "" {
		t.Errorf("a new group got %q", got)
	}
	s.run("", "send orders \xff --tag paid --key a --key b")
	for _, flags := range []string{"--group late", "--group paid --tag paid --from first"} {
		var m consumedJSON
		line := s.run("", "consume orders --count 1 --json "+flags)
		if err := json.Unmarshal([]byte(line), &m); err != nil || m.Body != "/w==" || m.Encoding != "base64" || m.Tag != "paid" || !slices.Equal(m.Keys, []string{"a", "b"}) {
			t.Errorf("%s: got %s, %v", flags, line, err)
		}
	}

	s.fails("send a/b x", "contains '/'")
	s.fails("send orders x --tag a\x01b", "0x01")
	s.fails("consume orders", "--group")
	s.fails("consume orders --group g --from middle", "last or first")
	s.fails("consume orders --group g --timeout soon", "--timeout")
}

func TestTopicCommands(t *testing.T) {
	s := newClientShell(t)
	s.run("", "topic create orders --queues 6")
	s.run("", "topic create orders")
	s.fails("topic create orders --queues 2", "has 6 queues")
	s.run("", "send orders x --count 3")
	if got := s.run("", "topic list"); got != "TOPIC   QUEUES  MESSAGES\norders  6       3\n" {
		t.Errorf("got %q", got)
	}
	if got := s.run("", "topic list --all"); !strings.Contains(got, "TBW102") {
		t.Errorf("got %q", got)
	}
}

func TestBenchCommand(t *testing.T) {
	s := newClientShell(t)
	var got struct{ Results []benchLine }
	out := s.run("", "bench --duration 20ms --json")
	if err := json.Unmarshal([]byte(out), &got); err != nil || len(got.Results) != 3 || got.Results[2].Messages != 100 {
		t.Errorf("got %s, %v", out, err)
	}
	s.fails("bench --work drain", "cannot begin with drain")
	s.fails("bench --size 3", "from 16 to")
}

func TestClientCommandsWithoutABroker(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	listener.Close()
	s := clientShell{t, listener.Addr().String()}
	for _, line := range []string{"send t x", "consume t --group g", "topic list", "topic create t", "bench"} {
		s.fails(line, "no broker answers at "+s.nameServer)
		if _, err := s.try("", line); exitStatus(err) != exitNoBroker {
			t.Errorf("%s: the exit status is %d", line, exitStatus(err))
		}
	}
}

func TestFindingTheNameServer(t *testing.T) {
	t.Chdir(t.TempDir())
	finds := func(f nameServerFlags, want string) {
		t.Helper()
		if got, err := f.address(); !strings.Contains(fmt.Sprint(got, err), want) {
			t.Errorf("%+v: got %q, %v; want %q", f, got, err, want)
		}
	}
	finds(nameServerFlags{}, "127.0.0.1:9876")
	finds(nameServerFlags{configFile: "missing.toml"}, "missing.toml")
	finds(nameServerFlags{given: "localhost"}, "HOST:PORT")
	for file, address := range map[string]string{"broker.toml": "0.0.0.0:1001", "other.toml": "127.0.0.1:1002"} {
		if err := os.WriteFile(file, fmt.Appendf(nil, "[listen]\nname_server = %q\n", address), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	finds(nameServerFlags{}, "127.0.0.1:1001")
	finds(nameServerFlags{configFile: "other.toml"}, "127.0.0.1:1002")
	finds(nameServerFlags{configFile: "other.toml", given: "127.0.0.1:1003"}, "127.0.0.1:1003")
}

func TestBodiesStayTextOnATerminal(t *testing.T) {
	const body = "é\t标签\x1b[2J\r\n\u009b\u202e\x7f"
	if got, want := terminalText(body+"\xff"), "é\t标签"+`\x1b[2J\r\n\u009b\u202e\x7f\xff`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	encoded, _ := json.Marshal(body)
	var read string
	line := terminalJSON(encoded)
	if err := json.Unmarshal([]byte(line), &read); err != nil || read != body || strings.ContainsFunc(line, actsOnTerminal) {
		t.Errorf("got %q, %v", line, err)
	}
}
