package cluster

import (
	"bytes"
	wire "encoding/binary"
	"encoding/json"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/remoting"
	"github.com/tidemarkmq/tidemark/test/harness"
)

// What a gate does to a request that would move a group. It passes all others.
const (
	passes int32 = iota
	losesRequest
	losesAnswer
)

// gate stands before a broker, so that the broker fails just between a move's check and its making.
type gate struct{ state atomic.Int32 }

func (g *gate) carry(near net.Conn, target string) {
	defer near.Close()
	far, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	var answers sync.WaitGroup
	defer answers.Wait()
	answers.Go(func() {
		defer near.Close()
		defer far.Close()
		_, _ = io.Copy(near, far) // it ends at the first answer after near has closed
	})
	for {
		var size uint32
		var frame bytes.Buffer
		if wire.Read(io.TeeReader(near, &frame), wire.BigEndian, &size) != nil {
			break
		}
		if _, err := io.CopyN(&frame, near, int64(size)); err != nil {
			break
		}
		state := passes
		if bytes.Contains(frame.Bytes(), []byte(`"execute":true`)) && !bytes.Contains(frame.Bytes(), []byte(`"plan-`)) {
			state = g.state.Load()
		}
		if state == losesRequest {
			break
		} else if state == losesAnswer {
			near.Close()
			_, _ = frame.WriteTo(far)
			return
		}
		_, _ = frame.WriteTo(far)
	}
	far.Close()
}

// pair has the group g at 1 on two brokers, of which a has three messages and b four. a reaches b through the gate.
func pair(t *testing.T) (s scene, a, b *harness.Broker, g *gate) {
	s, g = begin(t), new(gate)
	a = s.start("broker-a")
	b = s.broker("broker-b", a.NameServer)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.check(err)
	s.Cleanup(func() { listener.Close() })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go g.carry(near, b.Address)
		}
	}()
	b.Advertise = listener.Addr().String()
	s.check(b.Start())
	s.routed(a.NameServer, "broker-b", "broker-b")
	s.run(a, "topic create orders --queues 1")
	s.put(a.Address, "orders", 0, "t", "a", 3)
	s.put(b.Address, "orders", 0, "t", "b", 4)
	s.run(a, "reset g --topic orders --to 1 --new --execute", "broker-a/0", "broker-b/0")
	return s, a, b, g
}

func (s scene) plan(b *harness.Broker, line string) (plan adminapi.Plan) {
	s.Helper()
	out, _ := b.Command(strings.Fields(line + " --json")...).Output() // a move that is not finished fails, with its plan
	s.check(json.Unmarshal(out, &plan))
	return plan
}

func (s scene) resets(b *harness.Broker, want int) {
	s.Helper()
	list, err := b.Decisions("g", "reset")
	if s.check(err); len(list) != want {
		s.Fatalf("want %d resets: %+v", want, list)
	}
}

func TestAMoveThatFailsPartWayIsFinished(t *testing.T) {
	for name, fault := range map[string]int32{"request lost": losesRequest, "answer lost": losesAnswer} {
		t.Run(name, func(t *testing.T) {
			s, a, b, g := pair(t)
			g.state.Store(fault)
			plan := s.plan(a, "reset g --topic orders --to latest --execute")
			a.Kill()
			s.put(b.Address, "orders", 0, "t", "later", 10)
			g.state.Store(passes)
			s.check(a.Start())
			s.eventually(a, "lag g", "In all: 10 messages")
			s.eventually(a, "undo "+plan.Operation, "5 messages replayed")
			s.resets(a, 2)
			s.resets(b, 2)
		})
	}
}

func TestAMoveThatCannotBeFinishedIsTakenBack(t *testing.T) {
	s, a, b, g := pair(t)
	preview := s.plan(a, "reset g --topic orders --to latest")
	g.state.Store(losesRequest)
	plan := s.plan(a, "apply "+preview.Preview)
	if len(plan.Unfinished) != 1 {
		t.Fatalf("the plan is %+v", plan)
	}
	s.run(a, "lag g", "In all: 3 messages")
	s.contains(doctor(a), "unfinished-move", "broker-b")
	s.eventually(a, "undo "+plan.Operation, "until broker-b has done its part")

	// Now b's part would skip a message that was not shown.
	s.run(b, "reset g --topic orders --broker broker-b --to 0 --execute")
	s.check(a.Restart())
	g.state.Store(passes)
	s.eventually(a, "lag g", "In all: 6 messages")
	s.eventually(a, "trace --group g", "taken back")
	for range 2 {
		out, _ := a.Command("apply", preview.Preview).CombinedOutput()
		s.contains(string(out), "broker-b: the group is now at 0", "put back", "6 messages skipped")
	}
	s.resets(a, 3)
	s.resets(b, 2)
}

func TestAMoveEndsWithoutABrokerThatIsForgotten(t *testing.T) {
	s, a, b, g := pair(t)
	g.state.Store(losesRequest)
	plan := s.plan(a, "reset g --topic orders --to latest --execute")
	b.Kill()
	s.eventually(a, "cluster forget broker-b", "is forgotten")
	s.eventually(a, "undo "+plan.Operation, "2 messages replayed")
}

func TestAPreviewNeedsAllItsBrokers(t *testing.T) {
	s, a, b, _ := pair(t)
	preview := s.plan(a, "reset g --topic orders --to latest")
	b.Kill()
	out, _ := a.Command("apply", preview.Preview).CombinedOutput()
	s.contains(string(out), "nothing was done", "broker-b could not be reached")
	s.resets(a, 1)
	s.check(b.Start())
	s.eventually(a, "apply "+preview.Preview, "5 messages skipped")
}

func TestForgettingCoversAllBrokers(t *testing.T) {
	s, a, b, _ := pair(t)
	for _, broker := range []*harness.Broker{a, b} {
		member := s.dial(broker.Address)
		for _, topic := range []string{"orders", "refunds"} {
			s.check(member.DoJSON(s.Context(), remoting.Heartbeat, remoting.HeartbeatData{ClientID: "one", Consumers: []remoting.ConsumerData{{
				Group: "g", Type: remoting.PushConsumer, Model: remoting.Clustering, Subscriptions: []remoting.Subscription{{Topic: topic, Expression: "*"}},
			}}}, nil))
		}
	}
	s.run(a, "lag g", "In all: 0 messages")
	plan := s.plan(a, "group forget g --topic orders --execute")
	if out := s.run(a, "lag g"); plan.Skipped != 5 || strings.Contains(out, "orders") {
		t.Fatalf("after %+v:\n%s", plan, out)
	}
	s.eventually(b, "lag g", "On broker broker-a")
	s.run(b, "undo --execute "+plan.Operation, "broker-a/0", "broker-b/0", "5 messages replayed")
}
