// Command replay-cap is an example policy. It starts groups as the default
// policy does, but holds a new group for an operator if that could replay more
// than max_replay of a topic's old messages.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"

	"github.com/tidemarkmq/tidemark/pluginapi"
	"github.com/tidemarkmq/tidemark/plugins/policy-maxoffset/maxoffset"
)

type options struct {
	MaxReplay int64 // messages, over all the queues that are decided together
}

var plugin = pluginapi.Define("replay-cap", "1.0.0", options{MaxReplay: 100_000}, func(o options) (pluginapi.Policy, error) {
	if o.MaxReplay < 0 {
		return pluginapi.Policy{}, errors.New("max_replay cannot be negative")
	}
	return pluginapi.Policy{ResolveStart: o.resolveStart}, nil
})

func main() { pluginapi.Serve(plugin) }

func (o options) resolveStart(ctx context.Context, f pluginapi.StartFacts) ([]pluginapi.Start, error) {
	_, span := otel.Tracer("replay-cap").Start(ctx, "count replay")
	defer span.End()

	starts := make([]pluginapi.Start, len(f.Queues))
	var total int64
	for i, q := range f.Queues {
		starts[i] = maxoffset.Start(f, q)
		total += replay(f, q, starts[i])
	}
	span.SetAttributes(attribute.Int64("replay.messages", total))
	if total <= o.MaxReplay {
		return starts, nil
	}

	slog.Warn("holding a new group", "group", f.Group, "topic", f.Topic, "replay", total)
	reason := fmt.Sprintf("the group could replay %d old messages of %s, and max_replay is %d", total, f.Topic, o.MaxReplay)
	for i, q := range f.Queues {
		if replay(f, q, starts[i]) > 0 {
			starts[i] = q.Wait(reason)
		}
	}
	return starts, nil
}

// replay is the most that a start can read of what was sent before the group subscribed.
func replay(f pluginapi.StartFacts, q pluginapi.Queue, s pluginapi.Start) int64 {
	switch {
	case f.Retry:
		return 0
	case s.Kind == pluginapi.StartClientChoice:
		return q.Clamp(q.Anchor) - q.Min // it may choose the beginning
	}
	return q.Clamp(q.Anchor) - s.Offset
}
