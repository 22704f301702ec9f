package timestamp_test

import (
	"strings"
	"testing"
	"time"

	api "github.com/tidemarkmq/tidemark/pluginapi"
	"github.com/tidemarkmq/tidemark/pluginapi/policytest"
	"github.com/tidemarkmq/tidemark/plugins/policy-timestamp/timestamp"
)

func TestConformance(t *testing.T) {
	if warnings := policytest.Check(t, timestamp.Plugin(), nil); len(warnings) != 1 || !strings.Contains(warnings[0], "old messages") {
		t.Errorf("its one risk is the replay that it exists for, but it draws %q", warnings)
	}
}

func TestStart(t *testing.T) {
	anchor := time.Date(2026, 1, 31, 9, 0, 0, 0, time.UTC)
	at := anchor.Add(-5 * time.Hour)
	for _, c := range []struct {
		options map[string]any
		want    time.Time
		says    string
	}{
		{nil, anchor.Add(-30 * time.Minute), "30m before"},
		{map[string]any{"lookback": "3d"}, anchor.Add(-72 * time.Hour), "3d before"},
		{map[string]any{"lookback": "1h"}, anchor.Add(-time.Hour), "1h before"},
		{map[string]any{"lookback": "0s"}, anchor, "0s before"},
		{map[string]any{"at": at}, at, "2026-01-31T04:00:00Z"},
		{map[string]any{"at": "2026-01-31T12:00:00+08:00"}, at, "2026-01-31T04:00:00Z"},
	} {
		p, err := timestamp.Plugin().Configure(c.options)
		if err != nil {
			t.Fatal(err)
		}
		f := api.StartFacts{
			Now: anchor.Add(time.Hour), Anchor: anchor, Queues: []api.Queue{{Min: 3, Max: 9, Anchor: 9}},
			Client: api.Client{Kind: api.PushConsumer, From: api.FromFirst},
		}
		if s, _ := p.ResolveStart(t.Context(), f); s[0].Kind != api.StartAtTime || !s[0].Time.Equal(c.want) || !strings.Contains(s[0].Reason, c.says) {
			t.Errorf("%v: got %+v, want %v", c.options, s, c.want)
		}
		f.Retry = true
		if s, _ := p.ResolveStart(t.Context(), f); s[0].Kind != api.StartAtOffset || s[0].Offset != 3 {
			t.Errorf("%v: a retry queue got %+v", c.options, s)
		}
	}
}

func TestBothTimesAreAnError(t *testing.T) {
	_, err := timestamp.Plugin().Configure(map[string]any{"at": "2026-01-31T09:00:00Z", "lookback": "0s"})
	if err == nil || !strings.Contains(err.Error(), "not both") {
		t.Errorf("got %v", err)
	}
}
