package main

import (
	"slices"
	"testing"

	"github.com/tidemarkmq/tidemark/pluginapi"
	"github.com/tidemarkmq/tidemark/pluginapi/policytest"
)

func TestConformance(t *testing.T) {
	if warnings := policytest.Check(t, plugin, map[string]any{"max_replay": 20}); len(warnings) > 0 {
		t.Errorf("warnings: %q", warnings)
	}
}

func TestCap(t *testing.T) {
	const at, wait, client = pluginapi.StartAtOffset, pluginapi.StartWait, pluginapi.StartClientChoice
	first := pluginapi.Client{Kind: pluginapi.PushConsumer, From: pluginapi.FromFirst}
	last := pluginapi.Client{Kind: pluginapi.PushConsumer, From: pluginapi.FromLast}
	pull := pluginapi.Client{Kind: pluginapi.PullConsumer, From: pluginapi.FromLast}
	// 100 old messages are kept. The third queue came later, and holds none.
	queues := []pluginapi.Queue{{ID: 0, Max: 70, Anchor: 60}, {ID: 1, Min: 10, Max: 50, Anchor: 50}, {ID: 2, Max: 500, Newer: true}}
	for _, c := range []struct {
		client pluginapi.Client
		limit  int64
		want   []pluginapi.StartKind
	}{
		{first, 100, []pluginapi.StartKind{at, at, at}},
		{first, 99, []pluginapi.StartKind{wait, wait, at}},
		{last, 0, []pluginapi.StartKind{at, at, at}},
		{pull, 100, []pluginapi.StartKind{client, client, at}},
		{pull, 99, []pluginapi.StartKind{wait, wait, at}},
	} {
		starts, err := options{MaxReplay: c.limit}.resolveStart(t.Context(), pluginapi.StartFacts{Client: c.client, Queues: queues})
		if err != nil || !slices.EqualFunc(starts, c.want, func(s pluginapi.Start, k pluginapi.StartKind) bool { return s.Kind == k }) {
			t.Errorf("%+v with max_replay %d: got %+v, %v; want %v", c.client, c.limit, starts, err, c.want)
		}
	}
}
