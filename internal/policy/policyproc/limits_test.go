package policyproc

import (
	"fmt"
	"slices"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	pb "github.com/tidemarkmq/tidemark/internal/policypb"
)

// A plugin that is not written with the Go SDK may send any number.
//
// Limit: Spans
func TestSpanLimits(t *testing.T) {
	span := &pb.Span{Events: slices.Repeat([]*pb.Event{{}}, 33)}
	for i := range 33 {
		span.Attributes = append(span.Attributes, &pb.Attribute{Key: fmt.Sprint(i)})
	}
	recorder := tracetest.NewSpanRecorder()
	ctx, call := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)).Tracer("broker").Start(t.Context(), "call")
	emit(ctx, &pb.Trace{Spans: slices.Repeat([]*pb.Span{span}, 65)})
	call.End()
	spans := recorder.Ended()
	if len(spans) != 64+1 || len(spans[0].Attributes()) != 32 || len(spans[0].Events()) != 32 || spans[64].Attributes()[0].Value.AsInt64() != 1 {
		t.Errorf("got %d spans, with %d attributes and %d events", len(spans), len(spans[0].Attributes()), len(spans[0].Events()))
	}
}
