package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidemarkmq/tidemark/core"
	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/eventually"
	"github.com/tidemarkmq/tidemark/internal/remoting"
	"github.com/tidemarkmq/tidemark/pluginapi"
)

// serveTestPolicyIfAsked makes the test binary a policy that fails the group
// "broken", and holds every other for an operator, with a reason that a terminal would obey.
func serveTestPolicyIfAsked() {
	if os.Getenv("TEST_POLICY") == "" {
		return
	}
	hold := pluginapi.EachQueue(func(f pluginapi.StartFacts, q pluginapi.Queue) pluginapi.Start {
		if f.Retry {
			return q.At(q.Min, "retries are never held")
		}
		return q.Wait("ask the owner\u202e first")
	})
	var admit func(context.Context, pluginapi.AdmitFacts) (pluginapi.Admission, error)
	if os.Getenv("TEST_POLICY") == "admit" {
		admit = func(context.Context, pluginapi.AdmitFacts) (pluginapi.Admission, error) {
			return pluginapi.Refuse("staging stays out"), nil
		}
	}
	var merge func(context.Context, pluginapi.MergeFacts) (pluginapi.Plan, error)
	if os.Getenv("TEST_POLICY") == "merge" {
		merge = func(_ context.Context, f pluginapi.MergeFacts) (pluginapi.Plan, error) {
			first := f.Members[0]
			plan := pluginapi.Plan{Teams: []pluginapi.Team{{Members: []string{first.Key}, Subscriptions: first.Subscriptions}}, Reason: "the first member wins"}
			for _, m := range f.Members[1:] {
				plan.Refused = append(plan.Refused, pluginapi.Refusal{Member: m.Key, Reason: "it came later"})
			}
			return plan, nil
		}
	}
	pluginapi.Serve(pluginapi.Define("gate", "1.2.3", struct{}{}, func(struct{}) (pluginapi.Policy, error) {
		return pluginapi.Policy{ResolveStart: func(ctx context.Context, f pluginapi.StartFacts) ([]pluginapi.Start, error) {
			if f.Group == "broken" {
				return nil, errors.New("the owners' list is missing")
			}
			return hold(ctx, f)
		}, Admit: admit, Merge: merge}, nil
	}))
}

func gateConfig(t testing.TB) string {
	self, err := os.Executable()
	must(t, err)
	return fmt.Sprintf("[policy]\nuse = 'gate'\n[plugin.gate]\ncommand = [%q]\nenv = { TEST_POLICY = '1' }\n", self)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// transcript is text that one goroutine writes while another reads.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// site is an embedded broker, and an operator's shell beside it.
type site struct {
	testing.TB
	broker *core.Broker
	file   string
	log    transcript
}

func newSite(t testing.TB, toml string) *site {
	s := &site{TB: t, file: filepath.Join(t.TempDir(), "broker.toml")}
	s.configure(toml)
	s.start()
	t.Cleanup(func() { must(t, s.broker.Close()) })
	return s
}

func (s *site) configure(toml string) { must(s, os.WriteFile(s.file, []byte(toml), 0o600)) }

func (s *site) start() {
	var err error
	s.broker, err = core.Start(s.Context(), core.Options{File: s.file, FreePorts: true, Log: &s.log})
	must(s, err)
}

func (s *site) restart() {
	must(s, s.broker.Close())
	s.start()
}

func (s *site) exec(ctx context.Context, out *transcript, line string, more ...string) error {
	root, args := newRoot(), append(strings.Fields(line), more...)
	if cmd, _, _ := root.Find(args); cmd.Flags().Lookup("name-server") != nil && !slices.Contains(args, "--admin") {
		args = append(args, "--name-server", s.broker.NameServer())
	} else {
		args = append(args, "--admin", s.broker.Admin())
	}
	root.SetArgs(args)
	root.SetOut(out)
	root.SetErr(out)
	return root.ExecuteContext(ctx)
}

// try runs a command. Each of more is one further argument.
func (s *site) try(line string, more ...string) (string, error) {
	var out transcript
	err := s.exec(s.Context(), &out, line, more...)
	return out.String(), err
}

// missing gives the first of wants that text lacks, however its columns are spaced.
func missing(text string, wants []string) (string, bool) {
	text = strings.Join(strings.Fields(text), " ")
	for _, want := range wants {
		if !strings.Contains(text, want) {
			return want, true
		}
	}
	return "", false
}

// says runs a command that must succeed, and print each of wants.
func (s *site) says(line string, wants ...string) string {
	s.Helper()
	out, err := s.try(line)
	s.Logf("$ broker %s\n%s", line, out)
	if want, lacks := missing(out, wants); err != nil || lacks {
		s.Fatalf("that gave %v; want %q", err, want)
	}
	return out
}

// fails runs a command that must end with a status, and say each of wants.
func (s *site) fails(status int, line string, wants ...string) {
	s.Helper()
	out, err := s.try(line)
	s.Logf("$ broker %s\n%s%v", line, out, err)
	if want, lacks := missing(fmt.Sprint(out, err), wants); err == nil || exitStatus(err) != status || lacks {
		s.Fatalf("that gave status %d; want %d and %q", exitStatus(err), status, want)
	}
}

// awaits waits until look gives a text with each of wants.
func (s *site) awaits(look func() string, wants ...string) (text string) {
	s.Helper()
	eventually.NoError(s, "a text", func() error {
		text = look()
		if want, lacks := missing(text, wants); lacks {
			return fmt.Errorf("%q is not in:\n%s", want, text)
		}
		return nil
	})
	s.Log(text)
	return text
}

// comesToSay repeats a command until it prints each of wants.
func (s *site) comesToSay(line string, wants ...string) string {
	s.Helper()
	return s.awaits(func() string {
		out, _ := s.try(line)
		return out
	}, wants...)
}

// background runs a command until stop is called, or the test ends.
func (s *site) background(line string) (out *transcript, stop func()) {
	out = new(transcript)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := s.exec(ctx, out, line); err != nil && ctx.Err() == nil {
			s.Errorf("broker %s: %v", line, err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	s.Cleanup(stop)
	return out, stop
}

func decoded[T any](s *site, line string, more ...string) (value T) {
	s.Helper()
	out, err := s.try(line+" --json", more...)
	must(s, err)
	must(s, json.Unmarshal([]byte(out), &value))
	return value
}

// stands checks a group's committed offset on each queue of the topic orders.
func (s *site) stands(group string, want ...int64) {
	s.Helper()
	var got []int64
	for _, t := range decoded[adminapi.Group](s, "lag "+group).Positions {
		for _, q := range t.Queues {
			if t.Topic == "orders" && q.Started {
				got = append(got, q.Committed)
			}
		}
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		s.Fatalf("group %s is at %v, want %v", group, got, want)
	}
}

// dial opens a raw connection to the broker.
func (s *site) dial() *client.Conn {
	conn, err := client.Dial(s.Context(), s.broker.Address(), client.Options{})
	must(s, err)
	s.Cleanup(conn.Close)
	return conn
}

// join makes a raw push consumer of orders, which does nothing unless told to.
func (s *site) join(group, id, tags string) *client.Conn {
	conn := s.dial()
	s.subscribe(conn, group, id, remoting.Subscription{Topic: "orders", Expression: tags})
	return conn
}

func (s *site) subscribe(conn *client.Conn, group, id string, subscriptions ...remoting.Subscription) {
	must(s, conn.DoJSON(s.Context(), remoting.Heartbeat, remoting.HeartbeatData{ClientID: id, Consumers: []remoting.ConsumerData{{
		Group: group, From: remoting.FromFirst, Type: remoting.PushConsumer, Model: remoting.Clustering, Subscriptions: subscriptions,
	}}}, nil))
}

// pull asks for the start of queue 0, as a client does, and pulls from it.
func (s *site) pull(conn *client.Conn, group string) client.Pulled {
	offset, err := conn.Offset(s.Context(), remoting.QueryConsumerOffset, "orders", 0, remoting.String("consumerGroup", group))
	must(s, err)
	pulled, err := conn.Pull(s.Context(), client.Pull{Group: group, Queue: remoting.MessageQueue{Topic: "orders"}, Offset: offset, Max: 1000})
	must(s, err)
	return pulled
}

func (s *site) commit(conn *client.Conn, group string, offset int64) {
	_, err := conn.Do(s.Context(), remoting.UpdateConsumerOffset, nil, remoting.String("consumerGroup", group),
		remoting.String("topic", "orders"), remoting.Int("queueId", 0), remoting.Int("commitOffset", offset))
	must(s, err)
}
