package pluginapi

import (
	"context"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	pb "github.com/tidemarkmq/tidemark/internal/policypb"
)

// A plugin has no exporter of its own. The spans that it starts from a call's
// context travel back in that call's reply, and the broker exports them.

// maxTraceBytes keeps spans from pushing an answer past its size limit.
const maxTraceBytes = 256 << 10

func newTracerProvider() *sdktrace.TracerProvider {
	return sdktrace.NewTracerProvider(
		sdktrace.WithResource(resource.Empty()),
		sdktrace.WithSampler(sdktrace.ParentBased(sdktrace.NeverSample())),
		sdktrace.WithSpanProcessor(gatherer{}),
	)
}

// callSpans is the spans of one call, in the order that they started.
type callSpans struct {
	mu      sync.Mutex
	spans   []sdktrace.ReadOnlySpan
	dropped int32
}

type callSpansKey struct{}

func continueTrace(ctx context.Context) (context.Context, *callSpans) {
	carrier := propagation.MapCarrier{}
	for _, key := range (propagation.TraceContext{}).Fields() {
		if values := metadata.ValueFromIncomingContext(ctx, key); len(values) > 0 {
			carrier[key] = values[0]
		}
	}
	made := &callSpans{}
	return context.WithValue(propagation.TraceContext{}.Extract(ctx, carrier), callSpansKey{}, made), made
}

// gatherer hands each new span to the call whose context it was started from.
type gatherer struct{}

func (gatherer) OnStart(parent context.Context, span sdktrace.ReadWriteSpan) {
	c, ok := parent.Value(callSpansKey{}).(*callSpans)
	if !ok {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.spans) == pb.MaxSpans {
		c.dropped++
		return
	}
	c.spans = append(c.spans, span)
}

func (gatherer) OnEnd(sdktrace.ReadOnlySpan)      {}
func (gatherer) Shutdown(context.Context) error   { return nil }
func (gatherer) ForceFlush(context.Context) error { return nil }

// finish encodes the spans, or returns nil if there are none. One that is still open ends now.
func (c *callSpans) finish() *pb.Trace {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.spans) == 0 {
		return nil
	}
	t := &pb.Trace{}
	index := map[trace.SpanID]int32{}
	size := 0
	for _, span := range c.spans {
		s := encodeSpan(span)
		if size += proto.Size(s); size > maxTraceBytes {
			break
		}
		if parent, ok := index[span.Parent().SpanID()]; ok {
			s.Parent = &parent
		}
		index[span.SpanContext().SpanID()] = int32(len(t.Spans))
		t.Spans = append(t.Spans, s)
	}
	t.Dropped = c.dropped + int32(len(c.spans)-len(t.Spans))
	return t
}

func encodeSpan(span sdktrace.ReadOnlySpan) *pb.Span {
	end := span.EndTime()
	if end.IsZero() {
		end = time.Now()
	}
	events := span.Events()
	s := &pb.Span{
		Name: pb.Clip(span.Name()), Start: pb.Stamp(span.StartTime()), End: pb.Stamp(end),
		Attributes: encodeAttributes(span.Attributes()),
		Events: pb.Map(events[:min(len(events), pb.MaxSpanItems)], func(e sdktrace.Event) *pb.Event {
			return &pb.Event{Name: pb.Clip(e.Name), Time: pb.Stamp(e.Time), Attributes: encodeAttributes(e.Attributes)}
		}),
	}
	if status := span.Status(); status.Code == codes.Error {
		s.Error = new(pb.Clip(status.Description))
	}
	return s
}

func encodeAttributes(in []attribute.KeyValue) []*pb.Attribute {
	return pb.Map(in[:min(len(in), pb.MaxSpanItems)], func(kv attribute.KeyValue) *pb.Attribute {
		a := &pb.Attribute{Key: pb.Clip(string(kv.Key))}
		switch kv.Value.Type() {
		case attribute.INT64:
			a.Value = &pb.Attribute_Integer{Integer: kv.Value.AsInt64()}
		case attribute.FLOAT64:
			a.Value = &pb.Attribute_Real{Real: kv.Value.AsFloat64()}
		case attribute.BOOL:
			a.Value = &pb.Attribute_Flag{Flag: kv.Value.AsBool()}
		default:
			a.Value = &pb.Attribute_Text{Text: pb.Clip(kv.Value.String())}
		}
		return a
	})
}
