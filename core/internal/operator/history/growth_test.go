package history

import (
	"fmt"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/catalog/topics"
	"github.com/tidemarkmq/tidemark/core/internal/consuming/groups"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
	mt "github.com/tidemarkmq/tidemark/core/internal/testing/messagingtest"
)

func TestLargeSamplesAreFurtherApart(t *testing.T) {
	r := &Recorder{Retention: func() time.Duration { return 72 * time.Hour }}
	for _, bytes := range []int{100 << 10, 1 << 20, 10 << 20, 100 << 10} {
		var total int
		for passed := time.Duration(0); passed < r.Retention(); passed += r.Interval() {
			before := r.Interval()
			if r.space(bytes); r.Interval() > 2*before {
				t.Fatalf("the interval leapt from %v to %v", before, r.Interval())
			}
			total += bytes
		}
		if small := bytes == 100<<10; total > maxBytes*11/10 || small && r.Interval() != 30*time.Second || !small && total < maxBytes*9/10 {
			t.Errorf("samples of %d bytes come every %v, and take %d MiB", bytes, r.Interval(), total>>20)
		}
	}
}

func TestTheIntervalFollowsWhatIsStored(t *testing.T) {
	r := newRig(t)
	r.Retention = func() time.Duration { return 100 * year }
	r.reset(0)
	for _, want := range []time.Duration{time.Minute, 30 * time.Second} { // the second has nothing new
		if mt.Must(t, r.Sample()); r.Interval() != want {
			t.Errorf("the interval is %v, want %v", r.Interval(), want)
		}
	}
}

// BenchmarkGrowthOfHistory gives what the samples of three days take, for pairs of a group and a topic whose 16 queues all keep moving.
func BenchmarkGrowthOfHistory(b *testing.B) {
	for _, pairs := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(pairs), func(b *testing.B) {
			r := newRig(b)
			mt.Must(b, r.Topics.Put(topics.Config{Name: "payment-events", ReadQueues: 16, WriteQueues: 16, Perm: topics.ReadWrite}))
			var targets []groups.Target
			for id := range 16 {
				targets = append(targets, groups.Target{Topic: "payment-events", Queue: id})
			}
			for i := range pairs {
				_, err := r.Consumers.Reset(fmt.Sprintf("billing-service-%05d", i), targets, "operator", "why")
				mt.Must(b, err)
			}
			var used time.Duration
			for range 8 { // until the interval has settled
				clear(r.latest) // as if all had moved
				mt.Must(b, r.Sample())
			}
			for b.Loop() {
				clear(r.latest)
				before := mt.CPU(b)
				mt.Must(b, r.Sample())
				used += mt.CPU(b) - before
			}
			var bytes int
			mt.Must(b, r.Store.Ascend(keyPrefix, store.PrefixEnd(keyPrefix), func(key string, value []byte) bool {
				bytes += len(key) + len(value)
				return true
			}))
			samples := float64(r.Retention() / r.Interval())
			b.ReportMetric(float64(bytes)/float64(8+b.N)*samples/(1<<20), "MiB")
			b.ReportMetric(r.Interval().Seconds(), "s-apart")
			mt.ReportCPU(b, used*time.Duration(samples))
		})
	}
}
