package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/tidemarkmq/tidemark/internal/cli/bench"
	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/pause"
	"github.com/tidemarkmq/tidemark/test/harness"
)

const (
	quietRate        = 2000    // messages a second
	floodSize        = 4 << 10 // of a body. Properties count against a quota too, and add under 3%
	floodConnections = 8
	// floodLead is how long a flood runs before it is measured: by then it has spent its burst, and its answers come steadily.
	floodLead   = 2500 * time.Millisecond
	quotaSecret = "bench"

	// The targets.
	maxOffQuota = 0.1
	maxSlowdown = 2.0
)

// flood is one user that takes all that it can.
type flood struct {
	label, user string
	key         string  // of its quota; empty for none
	ahead       float64 // how many seconds' worth of that its sends keep in flight

	load        *bench.Bench
	rates, p99s []float64 // of each round: its MiB a second, and the quiet user's milliseconds
}

func (r *runner) runQuotas(ctx context.Context) error {
	floods := []*flood{
		{label: "Sends, slowed", user: "slowed", key: "send_rate", ahead: 1},
		{label: "Sends, slowed and refused", user: "refused", key: "send_rate", ahead: 2},
		{label: "Pulls", user: "pulls", key: "pull_rate"},
		{label: "Sends, with no quota", user: "free", ahead: 1},
	}
	alone, err := r.measureFloods(ctx, floods)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "Flood (%d MiB/s each, fsync %s)\tMiB/s\tOf its quota\tThe other's p99\tOver alone\tTargets\tEach round's p99\n", r.quota, r.modes[0])
	fmt.Fprintf(table, "None\t-\t-\t%.2f ms\t-\t-\t%.2f\n", middle(alone), alone)
	missed := 0
	for _, f := range floods {
		rate, p99 := middle(f.rates), middle(f.p99s)
		share, verdict := rate/float64(r.quota), "pass"
		if f.key == "" {
			verdict = "-"
		} else if math.Abs(share-1) > maxOffQuota || p99 > maxSlowdown*middle(alone) {
			missed, verdict = missed+1, "FAIL"
		}
		fmt.Fprintf(table, "%s\t%.2f\t%.0f%%\t%.2f ms\t%.2f\t%s\t%.2f\n", f.label, rate, 100*share, p99, p99/middle(alone), verdict, f.p99s)
	}
	if err := table.Flush(); err != nil || missed == 0 {
		return err
	}
	return fmt.Errorf("targets missed: %d", missed)
}

func middle(figures []float64) float64 { return slices.Sorted(slices.Values(figures))[len(figures)/2] }

// measureFloods gives the quiet user's p99 alone in each round, and fills in the floods'.
func (r *runner) measureFloods(ctx context.Context, floods []*flood) (alone []float64, err error) {
	r.peers, r.clients = []string{tidemark}, nil
	if err := r.build(); err != nil {
		return nil, err
	}
	// All are administrators, since each makes its own topic.
	const user = "[acl.user.%s]\nsecret_env = 'SECRET'\nadmin = true\n"
	toml := fmt.Sprintf("[storage]\nfsync = %q\n"+user, r.modes[0], "quiet")
	for _, f := range floods {
		if toml += fmt.Sprintf(user, f.user); f.key != "" {
			toml += fmt.Sprintf("%s = '%dMiB'\n", f.key, r.quota)
		}
	}
	b, err := harness.Start(harness.Options{Binary: r.binary, Dir: filepath.Join(r.dir, "quotas"), TOML: toml, Env: []string{"SECRET=" + quotaSecret}})
	if err != nil {
		return nil, err
	}
	defer b.Kill()
	open := func(user string, o bench.Options) (*bench.Bench, error) {
		o.Access = client.Access{User: user, Secret: quotaSecret}
		return bench.New(ctx, b.NameServer, o)
	}
	quiet, err := open("quiet", usual)
	if err != nil {
		return nil, err
	}
	defer quiet.Close()
	perSecond := r.quota << 20 / floodSize
	for _, f := range floods {
		inFlight := max(1, int(f.ahead*float64(perSecond))/floodConnections)
		if f.load, err = open(f.user, bench.Options{Queues: usual.Queues, Size: floodSize, Connections: floodConnections, InFlight: inFlight}); err != nil {
			return nil, err
		}
		defer f.load.Close()
		if f.key == "pull_rate" { // enough that it does not come to the end, and start again
			if _, err := f.load.Fill(ctx, int64((floodLead+r.duration).Seconds()*2)*int64(perSecond)); err != nil {
				return nil, err
			}
		}
	}

	deliver := func() (p99 float64, err error) {
		result, err := quiet.Deliver(ctx, quietRate, r.duration)
		return result.P99.Seconds() * 1000, err
	}
	for round := range r.rounds {
		r.say("round %d", round+1)
		p99, err := deliver()
		alone = append(alone, p99)
		for _, f := range floods {
			// The one with no quota comes once, and last, since it leaves the disk busy.
			if err == nil && (f.key != "" || round == r.rounds-1) {
				err = f.beside(ctx, deliver)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return alone, nil
}

// beside takes one round's figures. The flood's rate is what its own client has had acknowledged, or has read.
func (f *flood) beside(ctx context.Context, deliver func() (float64, error)) error {
	flooding, stop := context.WithCancel(ctx)
	defer stop()
	work, lead := f.load.Send, floodLead
	switch f.key {
	case "pull_rate":
		work = f.load.Drain
	case "":
		lead /= 5
	}
	ended := make(chan error, 1)
	go func() {
		_, err := work(flooding, time.Hour)
		if flooding.Err() != nil {
			err = nil
		}
		ended <- err
	}()
	pause.For(ctx, lead)
	began, before := time.Now(), f.load.Progress()
	p99, err := deliver()
	f.rates = append(f.rates, float64(f.load.Progress()-before)*floodSize/(1<<20)/time.Since(began).Seconds())
	f.p99s = append(f.p99s, p99)
	stop()
	return errors.Join(err, <-ended)
}
