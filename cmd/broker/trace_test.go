package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidemarkmq/tidemark/internal/remoting"
)

func TestTraceShowsWhoWasRefused(t *testing.T) {
	s := newSite(t, strings.Replace(gateConfig(t), "'1'", "'admit'", 1))
	s.says("topic create orders --queues 1")
	_ = s.dial().DoJSON(t.Context(), remoting.Heartbeat, remoting.HeartbeatData{ClientID: "staging-1", Consumers: []remoting.ConsumerData{{
		Group: "billing", Type: remoting.PushConsumer, Model: remoting.Clustering, Subscriptions: []remoting.Subscription{{Topic: "orders", Expression: "*"}},
	}}}, nil) // what the client is told is not the matter here
	s.comesToSay("trace --kind admit", "billing, member staging-1 refused, by gate", "why: staging stays out")
}

func TestAReleaseContinuesItsCommandsTrace(t *testing.T) {
	const id = "4bf92f3577b34da6a3ce929d0e0e4736"
	s := newSite(t, gateConfig(t))
	s.says("topic create orders --queues 2")
	s.background("consume orders --group billing")
	s.comesToSay("explain billing", "queues 0-1: held for an operator", "trace: ")
	t.Setenv("TRACEPARENT", "00-"+id+"-00f067aa0ba902b7-01")
	s.says("policy release billing --to anchor --execute")
	s.says("explain billing", "trace: "+id)
}

// answering runs a command against an admin port that gives each of its answers once, as a status and a body, and then closes.
func answering(t *testing.T, line string, answers ...string) (string, error) {
	var server *httptest.Server
	var asked atomic.Int32
	server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		n := int(asked.Add(1))
		if n == len(answers) {
			server.Listener.Close()
		}
		status, _ := strconv.Atoi(answers[n-1][:3])
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Connection", "close")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, answers[n-1][3:])
	}))
	defer server.Close()
	var text transcript
	root := newRoot()
	root.SetArgs(strings.Fields(line + " --admin " + server.URL))
	root.SetOut(&text)
	root.SetErr(&text)
	err := root.ExecuteContext(t.Context())
	return text.String(), err
}

func TestTraceFollowsTheNextLeaderAndSaysSo(t *testing.T) {
	out, err := answering(t, "trace --follow --limit 0",
		`200 {} {"decision":{"id":"before"}}`, `503 {"status":503,"error":"no leader"}`, `200 {} {"decision":{"id":"after"}}`)
	if !regexp.MustCompile(`(?s)before.*The stream broke.*after`).MatchString(out) || exitStatus(err) != exitNoBroker {
		t.Errorf("it ends with %v, after %s", err, out)
	}
}

func TestAPatternIsNotPutToAnEarlierRelease(t *testing.T) {
	for _, line := range []string{"lag shop-*", "trace --topic ord*"} {
		if out, err := answering(t, line, `404 {"status":404,"error":"no route"}`); exitStatus(err) != exitConflict {
			t.Errorf("%s gives %v: %s", line, err, out)
		}
	}
}
