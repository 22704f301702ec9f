package bench

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/core"
	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/plugins"
)

func TestMain(m *testing.M) {
	plugins.ServeIfAsked()
	os.Exit(m.Run())
}

func start(t *testing.T) *Bench {
	broker, err := core.Start(t.Context(), core.Options{Dir: t.TempDir(), FreePorts: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { broker.Close() })
	var cpu time.Duration
	b, err := New(t.Context(), broker.NameServer(), Options{Queues: 5, Size: 100, Connections: 2, InFlight: 8, CPU: func() time.Duration {
		cpu += time.Second
		return cpu
	}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	if r, err := b.Fill(t.Context(), 333); err != nil || r.Messages != 333 || r.CPU != time.Second || r.P99 < r.P50 {
		t.Fatalf("fill: %+v, %v", r, err)
	}
	return b
}

func TestEveryKindOfWork(t *testing.T) {
	b, ctx := start(t), t.Context()
	sent, err := b.Send(ctx, 10*time.Millisecond)
	if err != nil || sent.Messages < 16 {
		t.Fatalf("send: %+v, %v", sent, err)
	}
	if r, err := b.Deliver(ctx, 2000, 50*time.Millisecond); err != nil || r.Messages != 100 || r.P50 == 0 {
		t.Fatalf("deliver: %+v, %v", r, err)
	}
	if r, err := b.Drain(ctx, 0); err != nil || r.Messages != 333+sent.Messages+100 {
		t.Fatalf("drain: %+v, %v", r, err)
	}
	if err := b.Remove(ctx); err != nil {
		t.Fatal(err)
	}
	if topics, err := b.client.Topics(ctx); err != nil || slices.ContainsFunc(topics, func(name string) bool { return strings.Contains(name, b.topic) }) {
		t.Errorf("left %v, %v", topics, err)
	}
}

func TestBatchesAndGroups(t *testing.T) {
	ctx := t.Context()
	b, err := New(ctx, start(t).nameServer, Options{Queues: 3, Size: 100, Connections: 2, InFlight: 2, Batch: 10, Groups: 4})
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	if r, err := b.Fill(ctx, 95); err != nil || r.Messages != 100 {
		t.Fatalf("fill: %+v, %v", r, err)
	}
	if r, err := b.Deliver(ctx, 1000, 5*time.Millisecond); err != nil || r.Messages != 4*50 {
		t.Fatalf("deliver: %+v, %v", r, err)
	}
	if r, err := b.Drain(ctx, 0); err != nil || r.Messages != 4*150 {
		t.Fatalf("drain: %+v, %v", r, err)
	}
}

// Changing what the generator expects is the same, to it, as a broker that is wrong.
func TestDrainNoticesWhatIsWrong(t *testing.T) {
	b, ctx := start(t), t.Context()
	refuses := func(want string) {
		t.Helper()
		if _, err := b.Drain(ctx, 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	b.bodies.filling(7)[50] ^= 1
	refuses("is not one that was sent")
	b.bodies.filling(7)[50] ^= 1

	b.stored.sum += scatter(1) - scatter(2) // one twice, and another never
	refuses("are not the 333 that were acknowledged")

	producer, err := b.client.Producer(ctx, b.topic)
	if err == nil {
		_, err = producer.Send(ctx, client.Message{Body: []byte("extra")})
	}
	if err != nil {
		t.Fatal(err)
	}
	refuses("it holds 334")
}

func TestQuantiles(t *testing.T) {
	var odd, all Histogram
	for i := 1; i <= 100_000; i += 2 {
		odd.Add(time.Duration(i) * time.Microsecond)
		all.Add(time.Duration(i+1) * time.Microsecond)
	}
	all.Merge(&odd)
	for _, q := range []float64{0.0001, 0.01, 0.5, 0.99, 1} {
		if got, want := all.Quantile(q).Seconds(), q/10; got > want*1.0001 || got < want*0.98 {
			t.Errorf("quantile %v is %v, want %v", q, got, want)
		}
	}
}
