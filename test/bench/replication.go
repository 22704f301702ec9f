package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidemarkmq/tidemark/internal/cli/bench"
	"github.com/tidemarkmq/tidemark/internal/pause"
	"github.com/tidemarkmq/tidemark/test/harness"
)

const alwaysTOML = "[storage]\nfsync = \"always\"\n[tracing]\nfile = \"spans.jsonl\"\n"

// roundTrip is the time between the nodes of the delayed set, there and back.
const roundTrip = 2 * time.Millisecond

// The rows of the table.
const (
	oneNode     = "One node"
	threeNodes  = "Three nodes"
	viaFollower = "Three nodes, sending through a follower"
	relayed     = "Three nodes with relays between them"
	delayed     = "The same with a round trip of 2 ms"
	withSlave   = "Apache with its slave"
)

// depth is a column: the connections, and the sends in flight on each.
type depth struct{ connections, each int }

func (d depth) String() string { return fmt.Sprintf("%d × %d", d.connections, d.each) }

var (
	oneInFlight, manyInFlight = depth{1, 1}, depth{usual.Connections, usual.InFlight}
	deep                      = depth{4, 512} // enough for the round trip not to be what limits the rate
	depths                    = []depth{oneInFlight, manyInFlight, deep}
)

type cell struct {
	row  string
	load depth
}

// replication compares what a synced send costs with and without copies on other nodes.
type replication struct {
	*runner
	rates map[cell][]float64
	trips map[cell]*bench.Histogram
}

func (r *runner) runReplication(ctx context.Context) (failed error) {
	r.peers, r.clients = slices.DeleteFunc(r.peers, func(peer string) bool { return !servesStockClients(peer) }), nil
	if err := r.build(); err != nil {
		return err
	}
	c := &replication{r, map[cell][]float64{}, map[cell]*bench.Histogram{}}
	var rest time.Duration
	for _, step := range []struct {
		peer string
		run  func(context.Context, string) error
	}{{tidemark, c.oneNode}, {tidemark, c.threeNodes}, {tidemark, c.distantNodes}, {apache, c.apachePair}} {
		if slices.Contains(r.peers, step.peer) && pause.For(ctx, rest) {
			dir := filepath.Join(r.dir, "replication")
			failed = errors.Join(failed, step.run(ctx, dir), os.RemoveAll(dir))
			rest = r.rest
		}
	}
	return errors.Join(failed, context.Cause(ctx), c.print(os.Stdout))
}

// print writes Markdown, and fails if a goal is missed.
func (c *replication) print(out io.Writer) (err error) {
	table := [][]string{{"Messages a second, and in flight"}}
	for _, d := range depths {
		table[0] = append(table[0], d.String())
	}
	add := func(title string, text func(depth) string) {
		row := []string{title}
		for _, d := range depths {
			row = append(row, text(d))
		}
		if strings.Join(row[1:], "") != "" {
			table = append(table, row)
		}
	}
	for _, row := range []string{oneNode, threeNodes, viaFollower, relayed, delayed, withSlave} {
		add(row, func(d depth) string { return figureOf(c.rates[cell{row, d}]).text("/s") })
		add("Their round trip meanwhile: median, p99", func(d depth) string {
			if trips := c.trips[cell{row, d}]; trips != nil {
				return fmt.Sprintf("%.2f, %.2f ms", trips.Quantile(0.5).Seconds()*1e3, trips.Quantile(0.99).Seconds()*1e3)
			}
			return ""
		})
	}
	compare := func(title, over, under string, goals map[depth]float64) {
		add(title, func(d depth) string {
			ours, theirs := figureOf(c.rates[cell{over, d}]), figureOf(c.rates[cell{under, d}])
			if ours == nil || theirs == nil {
				return ""
			}
			ratio := ours.Median / theirs.Median
			if goals[d] == 0 {
				return format(ratio)
			} else if ratio < goals[d] {
				err = errors.New("a goal is missed")
			}
			return verdict{Ratio: ratio, Goal: goals[d], Met: ratio >= goals[d]}.text(false)
		})
	}
	compare("Three ÷ one", threeNodes, oneNode, map[depth]float64{manyInFlight: 0.25})
	compare("Three ÷ Apache", threeNodes, withSlave, map[depth]float64{oneInFlight: 1.2, manyInFlight: 1})
	compare("With 2 ms ÷ without", delayed, relayed, map[depth]float64{manyInFlight: 0.7, deep: 0.7})
	printTable(out, table)
	return err
}

func (c *replication) oneNode(ctx context.Context, dir string) error {
	b, err := harness.Start(harness.Options{Binary: c.binary, Dir: dir, TOML: alwaysTOML})
	if err != nil {
		return err
	}
	defer b.Kill()
	return c.timeSends(ctx, oneNode, b.NameServer)
}

// threeNodes sends to a node that leads, and then follows.
func (c *replication) threeNodes(ctx context.Context, dir string) error {
	set, err := harness.NewSet(harness.SetOptions{Options: harness.Options{Binary: c.binary, Dir: dir, TOML: alwaysTOML}})
	if err != nil {
		return err
	}
	defer set.Close()
	front, err := startInFront(set)
	if err != nil {
		return err
	}
	if err := c.timeSends(ctx, threeNodes, front.NameServer); err != nil {
		return err
	}
	if err := set.Lead(set.Nodes[1]); err != nil {
		return err
	}
	return c.timeSends(ctx, viaFollower, front.NameServer)
}

func (c *replication) apachePair(ctx context.Context, dir string) error {
	// SYNC_MASTER alone does not make 5.x wait for a slave.
	both := []string{"flushDiskType=SYNC_FLUSH", "totalReplicas=2", "inSyncReplicas=2"}
	master, err := harness.StartApache(harness.ApacheOptions{Dir: filepath.Join(dir, "master"), Heap: c.heap, Conf: append([]string{"brokerRole=SYNC_MASTER"}, both...)})
	if err != nil {
		return err
	}
	defer master.Kill()
	if err := awaitRegistration(ctx, master.NameServer); err != nil {
		return err
	}
	slave, err := harness.StartApache(harness.ApacheOptions{Dir: filepath.Join(dir, "slave"), Heap: c.heap,
		Conf: append([]string{"brokerRole=SLAVE", "brokerId=1", "namesrvAddr=" + master.NameServer}, both...)})
	if err != nil {
		return err
	}
	defer slave.Kill()

	b, err := bench.New(ctx, master.NameServer, usual)
	if err != nil {
		return err
	}
	defer b.Close()
	for deadline := time.Now().Add(time.Minute); ; {
		if result, err := b.Fill(ctx, 1); err != nil {
			return err
		} else if result.Unsafe == 0 {
			break
		} else if time.Now().After(deadline) {
			return errors.New("the slave has not caught up in a minute")
		}
	}
	c.say("apache: warming up")
	if _, err := b.Send(ctx, c.warmUp); err != nil {
		return err
	}
	if err := c.timeSends(ctx, withSlave, master.NameServer); err != nil {
		return err
	}
	slave.Kill()
	result, err := b.Fill(ctx, 1)
	if err == nil && result.Unsafe == 0 {
		err = errors.New("the master says SEND_OK without its slave, so the figures are not those of synchronous replication")
	}
	return err
}

// distantNodes has a relay between each two nodes. Runs with and without a delay in them alternate, on the same nodes.
func (c *replication) distantNodes(ctx context.Context, dir string) error {
	set, err := harness.NewSet(harness.SetOptions{Options: harness.Options{Binary: c.binary, Dir: dir, TOML: alwaysTOML}, Links: true})
	if err != nil {
		return err
	}
	defer set.Close()
	p, err := newProbe()
	if err != nil {
		return err
	}
	defer p.close()
	delay := func(oneWay time.Duration) {
		p.Delay(oneWay)
		for _, from := range set.Nodes {
			for _, to := range set.Others(from) {
				set.Link(from, to).Delay(oneWay)
			}
		}
	}
	delay(0)
	front, err := startInFront(set)
	if err != nil {
		return err
	}
	err = c.eachRound(ctx, front.NameServer, func(b *bench.Bench, d depth) (err error) {
		for i, at := range []cell{{relayed, d}, {delayed, d}} {
			delay(time.Duration(i) * roundTrip / 2)
			c.trips[at] = cmp.Or(c.trips[at], &bench.Histogram{})
			if probing := p.during(c.trips[at], func() { err = c.timeRound(ctx, b, at) }); err != nil || probing != nil {
				return errors.Join(err, probing)
			}
		}
		return nil
	})
	if err == nil && slices.Max(c.rates[cell{delayed, oneInFlight}]) > 1/roundTrip.Seconds() {
		err = errors.New("sends are answered in less than a round trip between the nodes")
	}
	return err
}

// startInFront starts a set whose nodes all advertise the first, and has that one lead.
func startInFront(set *harness.Set) (*harness.Node, error) {
	front := set.Nodes[0]
	for _, n := range set.Nodes {
		n.Advertise = front.Address
	}
	if err := set.Start(); err != nil {
		return nil, err
	}
	return front, set.Lead(front)
}

// timeSends measures a row of the table.
func (c *replication) timeSends(ctx context.Context, row, nameServer string) error {
	return c.eachRound(ctx, nameServer, func(b *bench.Bench, d depth) error { return c.timeRound(ctx, b, cell{row, d}) })
}

// eachRound calls round for each round of each column, after an untimed run in which the broker makes its files.
func (c *replication) eachRound(ctx context.Context, nameServer string, round func(*bench.Bench, depth) error) error {
	for _, d := range slices.Backward(depths) { // a broker that has just met a modest sender keeps its commits small
		b, err := bench.New(ctx, nameServer, bench.Options{Queues: usual.Queues, Size: usual.Size, Connections: d.connections, InFlight: d.each})
		if err != nil {
			return err
		}
		_, err = b.Send(ctx, c.duration/2)
		for i := 0; i < c.rounds && err == nil; i++ {
			err = round(b, d)
		}
		if b.Close(); err != nil {
			return err
		}
	}
	return nil
}

func (c *replication) timeRound(ctx context.Context, b *bench.Bench, at cell) error {
	result, err := b.Send(ctx, c.duration)
	if err != nil {
		return fmt.Errorf("%s: %w", at.row, err)
	}
	if result.Unsafe > 0 {
		return fmt.Errorf("%s: %d of %d sends were not answered SEND_OK", at.row, result.Unsafe, result.Messages)
	}
	c.rates[at] = append(c.rates[at], result.PerSecond())
	c.say("%s, %s in flight: %s/s, %d refused as busy", at.row, at.load, format(result.PerSecond()), result.Refused)
	return nil
}
