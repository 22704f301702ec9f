package main

import (
	"bytes"
	"encoding/xml"
	"errors"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/internal/cli/bench"
)

func TestMain(m *testing.M) {
	if mode := os.Getenv(limitVariable); mode != "" {
		exit(serveLimit(mode))
	}
	os.Exit(m.Run())
}

func TestReportJudgesEachDirection(t *testing.T) {
	s := samples{}
	add := func(peer, client string, r row, values ...float64) {
		for _, v := range values {
			s.add(key{peer: peer, mode: always, client: client}, r, v)
		}
	}
	rate, cpu := works[0].rows[0], works[0].rows[1]
	add(apache, rawClient, rate, 50_000, 40_000, 90_000)
	add(tidemark, rawClient, rate, 90_000, 110_000)
	add(limit, rawClient, rate, 1_000_000)
	add(apache, rawClient, cpu, 30)
	add(tidemark, rawClient, cpu, 12)
	add(apache, javaClient, rate, 20_000)
	add(tidemark, javaClient, rate, 10_000)
	add(tidemark, rawClient, memoryRow, 99.96)

	report := s.report([]string{interval, always})
	var out bytes.Buffer
	report.print(&out)
	text := strings.Join(strings.Fields(out.String()), " ")
	for _, want := range []string{
		"in flight | 100,000/s ±10% | 50,000/s ±50% (2.00) | 1,000,000/s (0.100) |",
		"all that | 100 MB | | |",
		"in flight | 10,000/s | 20,000/s (0.500) |",
		"in flight | " + fullNames[apache] + " | not measured | 2.00, goal ≥ 2: met |",
		"sent | " + fullNames[apache] + " | not measured | 0.400, goal ≤ 0.33: **missed** |",
		"in flight | Limit | not measured | 0.100, goal ≥ 0.65: **missed** |",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
	if report.missed() != 2 {
		t.Errorf("%d goals missed", report.missed())
	}
	var picture struct {
		Missed []string `xml:"text>tspan"`
	}
	if err := xml.Unmarshal(report.chart(), &picture); err != nil || len(picture.Missed) != 2 {
		t.Errorf("the picture has %+v, %v", picture, err)
	}
}

func TestEveryGoalHasARow(t *testing.T) {
	for name := range goals {
		if !slices.ContainsFunc(allRows(), func(r row) bool { return r.name == name }) {
			t.Errorf("there is no row %q", name)
		}
	}
}

func TestADelayedLinkTakesItsRoundTrip(t *testing.T) {
	p, err := newProbe()
	if err != nil {
		t.Fatal(err)
	}
	defer p.close()
	p.Delay(5 * time.Millisecond)
	var trips bench.Histogram
	if err := p.during(&trips, func() {}); err != nil || trips.Quantile(0.5) < 9800*time.Microsecond { // its buckets round down
		t.Errorf("took %v, %v", trips.Quantile(0.5), err)
	}
}

func TestTheLimitIsMeasured(t *testing.T) {
	s, err := parseFlags([]string{"-peers=limit", "-rest=0", "-rows=single,small,drain", "-rounds=2", "-duration=20ms"})
	if err != nil {
		t.Fatal(err)
	}
	r := &runner{settings: s, dir: t.TempDir(), samples: samples{}}
	if err := r.runAll(t.Context()); runtime.GOOS != "linux" {
		if err == nil {
			t.Error("processes were measured without Linux")
		}
	} else if lines := r.samples.report(s.modes).Lines; err != nil || len(lines) != 4 || len(lines[0].Figures[limit].Samples) != 2 {
		t.Errorf("got %+v, %v", lines, err)
	}
}

func TestTidemarkIsMeasuredOverGRPC(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("measuring processes needs Linux")
	}
	s, err := parseFlags([]string{"-grpc", "-peers=tidemark", "-modes=interval", "-rounds=2", "-duration=50ms", "-in-flight=1000"})
	if err != nil {
		t.Fatal(err)
	}
	r := &runner{settings: s, dir: t.TempDir(), samples: samples{}}
	if err := errors.Join(r.runAll(t.Context()), r.runInFlight(t.Context())); err != nil {
		t.Fatal(err)
	}
	if lines := r.samples.report(s.modes).Lines; len(lines) != 4 || len(lines[3].Figures[tidemark].Samples) != 2 {
		t.Errorf("got %+v", lines)
	}
}
