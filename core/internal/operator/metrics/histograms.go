package metrics

import (
	"context"
	"regexp"
	"strings"
	"time"

	pb "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/tidemarkmq/tidemark/core/internal/base/histogram"
	"github.com/tidemarkmq/tidemark/core/internal/base/traffic"
)

// distributions is the catalog of histograms. The SDK's own would take a lock for each
// value, and it has no observable ones. So they are counted elsewhere, and handed to it whole.
var distributions = []struct {
	name, unit, help string
	scale            float64 // how many of what is counted make one of the unit
	read             func(Sources, observe)
}{
	{"rocketmq_rpc_latency", "ms", "Time from a request's arrival to its answer.", float64(time.Millisecond), Sources.requestTimes},
	{"rocketmq_message_size", "", "Sizes of the messages acknowledged to producers, as stored.", 1, Sources.messageSizes},
	{"tidemark_sync_latency", seconds, "Time that each sync of the log took.", float64(time.Second), Sources.syncTimes},
	{"tidemark_plugin_latency", seconds, "Time that each call to a policy took.", float64(time.Second), Sources.pluginTimes},
}

type observe func(histogram.Reading, ...attribute.KeyValue)

// Produce implements the SDK's Producer.
func (s Sources) Produce(context.Context) ([]metricdata.ScopeMetrics, error) {
	all, now := metricdata.ScopeMetrics{Scope: instrumentation.Scope{Name: meterName}}, time.Now()
	for _, d := range distributions {
		data := metricdata.Histogram[float64]{Temporality: metricdata.CumulativeTemporality}
		d.read(s, func(r histogram.Reading, labels ...attribute.KeyValue) {
			bounds := make([]float64, len(r.Bounds))
			for i, bound := range r.Bounds {
				bounds[i] = float64(bound) / d.scale
			}
			data.DataPoints = append(data.DataPoints, metricdata.HistogramDataPoint[float64]{
				Attributes: s.labelSet(labels), StartTime: r.Start, Time: now, Bounds: bounds, BucketCounts: r.Counts, Count: r.Count, Sum: float64(r.Sum) / d.scale,
			})
		})
		if len(data.DataPoints) > 0 {
			all.Metrics = append(all.Metrics, metricdata.Metrics{Name: d.name, Unit: d.unit, Description: d.help, Data: data})
		}
	}
	return []metricdata.ScopeMetrics{all}, nil
}

var (
	results   = map[traffic.Result]string{traffic.Answered: "success", traffic.Oneway: "oneway", traffic.Cancelled: "cancelled"}
	wordStart = regexp.MustCompile(`\B[A-Z]`)
)

func (s Sources) requestTimes(observe observe) {
	if !s.leads() {
		return
	}
	add := func(h *histogram.Histogram, protocol, request, response string, result traffic.Result, longPoll bool) {
		observe(h.Read(), attribute.String("protocol_type", protocol), attribute.String("request_code", request), attribute.String("response_code", response),
			attribute.String("result", results[result]), attribute.Bool("is_long_polling", longPoll))
	}
	for e, h := range s.Traffic.Requests.Remoting.All {
		request, response := s.CodeNames(e)
		add(h, "remoting", request, response, e.Result, e.LongPoll)
	}
	for c, h := range s.Traffic.Requests.GRPC.All {
		add(h, "grpc_v2", strings.ToLower(wordStart.ReplaceAllString(c.Method, "_$0")), strings.ToLower(pb.Code(c.Status).String()), c.Result, c.LongPoll)
	}
}

func (s Sources) messageSizes(observe observe) {
	if s.leads() {
		s.Traffic.EachSizes(func(key traffic.Key, sizes histogram.Reading) { observe(sizes, s.sentLabels(key)...) })
	}
}

func (s Sources) syncTimes(observe observe) { observe(s.Syncs.Read()) }

func (s Sources) pluginTimes(observe observe) {
	if !s.leads() {
		return
	}
	for _, p := range s.Policies.List() {
		if p.Latencies.Count > 0 {
			observe(p.Latencies, policyLabel.String(p.Name))
		}
	}
}
