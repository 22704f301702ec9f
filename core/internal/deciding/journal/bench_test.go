package journal

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/tidemarkmq/tidemark/core/internal/base/telemetry"
	"github.com/tidemarkmq/tidemark/internal/config"
	"github.com/tidemarkmq/tidemark/internal/decision"
)

// BenchmarkRecord1000 is what an operation of 1,000 decisions costs its caller, the store aside.
func BenchmarkRecord1000(b *testing.B) {
	for name, o := range map[string]telemetry.Options{"untraced": {}, "traced": {Exporter: tracetest.NewNoopExporter()}} {
		b.Run(name, func(b *testing.B) {
			provider, err := telemetry.Start(config.Tracing{}, o)
			check(b, err)
			defer provider.Close()
			f, ds := open(b, b.TempDir(), Options{Tracer: provider.Tracer()}), starts("orders", 1000)
			for b.Loop() {
				op := f.Begin(decision.Start, "billing")
				op.Record(ds)
				op.End(nil)
			}
		})
	}
}

// BenchmarkList reads pages from 1,000,000 decisions of 1,000 groups, or a tenth of that with -short.
// Half are starts, 8 to an operation. The rest are one noisy group's commits, one to an operation.
func BenchmarkList(b *testing.B) {
	rounds := 1_000_000 / 16
	if testing.Short() {
		rounds /= 10
	}
	f := open(b, b.TempDir(), Options{})
	var operation string
	for i := range rounds {
		f.clock = f.clock.Add(time.Second)
		operation = f.decide(decision.Start, fmt.Sprint("group-", i%1000), starts(fmt.Sprint("topic-", i%997), 8))[0].ID
		for range 8 {
			f.decide(decision.Commit, "group-0", starts("topic-0", 1))
		}
		if i%100 == 0 {
			f.settle()
		}
	}
	f.settle()
	for _, c := range []struct {
		name  string
		query Query
	}{
		{"newest", Query{}},
		{"largest page", Query{Limit: MaxLimit}},
		{"group", Query{Group: "group-7"}},
		{"quiet team", Query{Visible: func(group, _ string) bool { return strings.HasPrefix(group, "group-77") }, VisibleGroups: []string{"group-77*"}}},
		{"topic", Query{Topic: "topic-7"}},
		{"noisy group's starts", Query{Group: "group-0", Kind: decision.Start}},
		{"no match", Query{Group: "group-0", Topic: "topic-0", Kind: decision.Reset}},
		{"operation", Query{Operation: operation}},
		{"first hour", Query{Until: noon.Add(time.Hour)}},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				_, err := f.List(c.query)
				check(b, err)
			}
		})
	}
}
