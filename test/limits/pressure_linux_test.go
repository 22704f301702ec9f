package limits

import (
	"bytes"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/eventually"
	"github.com/tidemarkmq/tidemark/internal/remoting"
	"github.com/tidemarkmq/tidemark/test/harness"
)

// A nuisance is a crowd of clients that misbehave until their sockets close.
type nuisance struct {
	name    string
	clients int
	act     func(socket net.Conn, wrote *atomic.Int64)
	// felt reports whether the broker has had the worst of it.
	felt func(log string, wrote int64) bool
}

func sendFrame(topic string, size int) []byte {
	fields := client.SendFields(remoting.MessageQueue{Topic: topic}, time.Now(), nil)
	return remoting.AppendFrame(nil, remoting.Header{Code: remoting.SendMessageV2}, make([]byte, size), fields[:]...)
}

func writes(input []byte, again bool) func(net.Conn, *atomic.Int64) {
	return func(socket net.Conn, wrote *atomic.Int64) {
		for {
			n, err := socket.Write(input)
			if wrote.Add(int64(n)); err != nil || !again {
				return
			}
		}
	}
}

func logged(cause string) func(string, int64) bool {
	return func(log string, _ int64) bool { return strings.Contains(log, cause) }
}

func nuisances() []nuisance {
	huge := sendFrame("T", 15<<20)
	pull := client.Pull{Group: "g", Queue: remoting.MessageQueue{Topic: "big"}, Max: 32, Filter: "*"}
	fields := pull.Fields()
	greedy := append(fields[:], remoting.Int("maxMsgBytes", 1<<20))
	pulls := bytes.Repeat(remoting.AppendFrame(nil, remoting.Header{Code: remoting.PullMessage}, nil, greedy...), 100)
	return []nuisance{
		// Taken at their word, each of the first three crowds would need more than memoryCap.
		{"announce a huge frame", 500, writes(huge[:1000], false), func(_ string, wrote int64) bool { return wrote == 500*1000 }},
		{"never finish a huge frame", 100, writes(huge[:len(huge)-1], false), logged("slow to finish a large frame")},
		{"never read", 200, writes(pulls, true), logged("does not read its replies")},
		{"trickle", 200, func(socket net.Conn, wrote *atomic.Int64) {
			for i := range huge {
				if _, err := socket.Write(huge[i : i+1]); err != nil {
					return
				}
				wrote.Add(1)
				time.Sleep(50 * time.Millisecond)
			}
		}, func(_ string, wrote int64) bool { return wrote > 200*20 }},
		{"flood", 8, func(socket net.Conn, wrote *atomic.Int64) {
			var reader sync.WaitGroup
			reader.Go(func() { _, _ = io.Copy(io.Discard, socket) }) // until the socket closes
			writes(bytes.Repeat(sendFrame("flood", 1024), 64), true)(socket, wrote)
			reader.Wait()
		}, func(_ string, wrote int64) bool { return wrote > 128<<20 }},
	}
}

// begin sets n on a new broker until the test ends. It returns how much n has written, and the round trip of a client that behaves.
func (n nuisance) begin(t testing.TB) (b *harness.Broker, wrote *atomic.Int64, roundTrip func()) {
	b = capped(t, "[memory]", `budget = "768MiB"`) // as in a container of that size
	conn := open(t, b.Address)
	for range 8 {
		must(t, send(t, conn, remoting.SendMessageV2, "big", make([]byte, 900<<10), nil)) // so that one unread reply for each of a crowd overfills their pool
	}
	wrote = new(atomic.Int64)
	var crowd sync.WaitGroup
	t.Cleanup(crowd.Wait)
	for range n.clients {
		socket := dial(t, b.Address)
		crowd.Go(func() { n.act(socket, wrote) })
	}
	var offset int64
	return b, wrote, func() {
		must(t, send(t, conn, remoting.SendMessageV2, "calm", []byte("x"), nil))
		pulled, err := conn.Pull(t.Context(), client.Pull{Group: "calm", Queue: remoting.MessageQueue{Topic: "calm"}, Offset: offset, Max: 1, Filter: "*"})
		if offset++; err != nil || len(pulled.Messages) != 1 {
			t.Fatalf("got %+v, %v", pulled, err)
		}
	}
}

func TestOthersAreServedMeanwhile(t *testing.T) {
	for _, n := range nuisances() {
		t.Run(n.name, func(t *testing.T) {
			b, wrote, roundTrip := n.begin(t)
			var peak float64
			eventually.True(t, "the worst", func() bool {
				done := n.felt(b.Log(), wrote.Load())
				roundTrip()
				now, err := memory(b.Pid())
				must(t, err)
				peak = max(peak, now)
				return done
			})
			t.Logf("the broker used up to %.0f MiB", peak)
		})
	}
}

// Far more than the memory for large frames passes, so each must give its share back.
func TestManyLargeSendsAtOnceAllSucceed(t *testing.T) {
	b, body := capped(t), make([]byte, 4<<20)
	var senders sync.WaitGroup
	for range 24 {
		conn := open(t, b.Address)
		senders.Go(func() {
			for range 2 {
				if err := send(t, conn, remoting.SendMessageV2, "T", body, nil); err != nil {
					t.Error(err)
				}
			}
		})
	}
	senders.Wait()
}

// BenchmarkLatencyMeanwhile times a send and a pull of one message, beside each crowd.
func BenchmarkLatencyMeanwhile(b *testing.B) {
	for _, n := range append([]nuisance{{name: "alone"}}, nuisances()...) {
		b.Run(n.name, func(b *testing.B) {
			_, wrote, roundTrip := n.begin(b)
			before := wrote.Load()
			var took []time.Duration
			for b.Loop() {
				start := time.Now()
				roundTrip()
				took = append(took, time.Since(start))
			}
			slices.Sort(took)
			b.ReportMetric(took[len(took)/2].Seconds()*1000, "p50-ms")
			b.ReportMetric(took[len(took)*99/100].Seconds()*1000, "p99-ms")
			b.ReportMetric(float64(wrote.Load()-before)/1e6/b.Elapsed().Seconds(), "crowd-MB/s")
		})
	}
}
