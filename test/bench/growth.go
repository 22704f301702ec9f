package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemarkmq/tidemark/internal/bench"
	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

// Ten times the usual size.
const (
	grownTopics      = 10 // of 1,000 queues each
	grownGroups      = 1000
	grownConnections = 5000
	overloadRounds   = 8
	coldShare        = 4 // one part in this many of what is stored is the cold backlog
)

// growth measures one Tidemark while it is small, and again when it has grown.
type growth struct {
	*runner
	server *server
	data   string
	err    error // the first failure; later steps do nothing
}

func (r *runner) runGrowth(ctx context.Context) error {
	r.peers, r.clients = []string{tidemark}, nil
	if err := r.build(); err != nil {
		return err
	}
	dir := filepath.Join(r.dir, "growth")
	s, err := r.start(ctx, tidemark, r.modes[0], dir)
	if err != nil {
		return err
	}
	defer s.kill()
	g := &growth{runner: r, server: s, data: filepath.Join(dir, "data")}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	g.memory("idle")
	g.costs(ctx, "small", 1)
	g.memory("small")
	g.step(func() error { return g.holdPulls(ctx) })
	g.memory(fmt.Sprintf("%d groups, %d connections", grownGroups, grownConnections))
	cold := g.open(ctx, usual)
	g.step(func() error { _, err := cold.Fill(ctx, r.stored<<20/coldShare); return err })
	wide := g.wide(ctx, grownTopics)
	for part := int64(2); part <= coldShare; part++ {
		g.step(func() error {
			return together(wide, func(b *bench.Bench) error { _, err := b.Fill(ctx, r.stored<<20/coldShare/grownTopics); return err })
		})
		g.memory(fmt.Sprintf("%.1f GiB more stored", float64(r.stored*part)/coldShare))
	}
	g.costs(ctx, "grown", grownTopics)
	g.besideColdReader(ctx, cold)
	g.step(func() error { return g.matchNothing(ctx, cold.Topic()) })
	g.overload(ctx)
	return errors.Join(g.err, s.err)
}

func (g *growth) step(do func() error) {
	if g.err == nil {
		g.err = do()
	}
}

func (g *growth) print(what string, value float64, unit string) {
	if g.err == nil {
		fmt.Printf("%-62s %8s %s\n", what, format(value), unit)
	}
}

func (g *growth) memory(when string) {
	g.print("Anonymous memory, "+when, float64(g.server.memory())/1e6, "MB")
}

func (g *growth) open(ctx context.Context, o bench.Options) (b *bench.Bench) {
	g.step(func() (err error) {
		if b, err = g.server.bench(ctx, o); err == nil {
			context.AfterFunc(ctx, b.Close)
		}
		return err
	})
	return b
}

// wide shares ten connections and 250 sends in flight among topics of 1,000 queues.
func (g *growth) wide(ctx context.Context, topics int) (all []*bench.Bench) {
	for range topics {
		all = append(all, g.open(ctx, bench.Options{Queues: 1000, Size: 1024, Connections: grownTopics / topics, InFlight: 25}))
	}
	return all
}

func together(all []*bench.Bench, run func(*bench.Bench) error) error {
	var group errgroup.Group
	for _, b := range all {
		group.Go(func() error { return run(b) })
	}
	return group.Wait()
}

// median prints the middle figure of several rounds.
func (g *growth) median(what, unit string, round func() (float64, error)) {
	values := make([]float64, g.rounds)
	for i := range values {
		g.step(func() (err error) { values[i], err = round(); return err })
	}
	slices.Sort(values)
	g.print(what, values[len(values)/2], unit)
}

func (g *growth) costs(ctx context.Context, size string, topics int) {
	wide := g.wide(ctx, topics)
	g.median(fmt.Sprintf("CPU per send over %d queues, %s", topics*1000, size), "µs", func() (float64, error) {
		sent, before := make(chan int64, len(wide)), g.server.cpu()
		err := together(wide, func(b *bench.Bench) error {
			result, err := b.Send(ctx, g.duration)
			sent <- result.Messages
			return err
		})
		var total int64
		for range wide {
			total += <-sent
		}
		return float64((g.server.cpu() - before).Microseconds()) / float64(total), err
	})
	b := g.open(ctx, usual)
	g.step(func() error { _, err := b.Fill(ctx, g.backlog); return err })
	g.median("CPU per message drained, "+size, "µs", func() (float64, error) {
		result, err := b.Drain(ctx, g.duration)
		return float64(result.CPU.Microseconds()) / float64(result.Messages), err
	})
	g.latency(ctx, size)
}

func (g *growth) latency(ctx context.Context, when string) {
	b := g.open(ctx, usual)
	g.median("To a waiting reader at 5,000/s, p99, "+when, "ms", func() (float64, error) {
		result, err := b.Deliver(ctx, deliverRate, g.duration)
		return result.P99.Seconds() * 1e3, err
	})
}

// holdPulls connects members that each wait on a queue of their own, until ctx ends.
func (g *growth) holdPulls(ctx context.Context) error {
	const perGroup = grownConnections / grownGroups
	quiet := g.open(ctx, bench.Options{Queues: perGroup, Size: 128, Connections: 1, InFlight: 1})
	for i := 0; i < grownConnections && g.err == nil; i++ {
		conn, err := client.Dial(ctx, g.server.address, client.Options{})
		if err != nil {
			return err
		}
		context.AfterFunc(ctx, conn.Close)
		group := fmt.Sprint("group-", i/perGroup)
		beat := remoting.HeartbeatData{ClientID: fmt.Sprint("member-", i), Consumers: []remoting.ConsumerData{{
			Group: group, Type: remoting.PushConsumer, Model: remoting.Clustering, From: remoting.FromLast,
			Subscriptions: []remoting.Subscription{{Topic: quiet.Topic(), Expression: "*"}},
		}}}
		if err := conn.DoJSON(ctx, remoting.Heartbeat, beat, nil); err != nil {
			return err
		}
		if _, err := conn.Offset(ctx, remoting.QueryConsumerOffset, quiet.Topic(), i%perGroup, remoting.String("consumerGroup", group)); err != nil {
			return err
		}
		go func() {
			pull := client.Pull{Group: group, Queue: remoting.MessageQueue{Topic: quiet.Topic(), QueueID: i % perGroup}, Max: 32, Hold: 30 * time.Second}
			for err := error(nil); err == nil; err = conn.DoJSON(ctx, remoting.Heartbeat, beat, nil) {
				if _, err := conn.Pull(ctx, pull); err != nil && ctx.Err() == nil {
					g.say("a held pull failed: %v", err)
				}
			}
		}()
	}
	return g.err
}

// besideColdReader times delivery while one connection reads, a queue at a time, what is no longer in the page cache.
func (g *growth) besideColdReader(ctx context.Context, cold *bench.Bench) {
	g.step(func() error { return dropCache(g.data) })
	if g.err != nil {
		return
	}
	reading, stop := context.WithCancel(ctx)
	var reader errgroup.Group
	var read bench.Result
	reader.Go(func() (err error) {
		read, err = cold.Browse(reading)
		return err
	})
	g.latency(ctx, "beside a cold reader")
	stop()
	g.err = errors.Join(g.err, reader.Wait())
	g.print("The cold reader", read.PerSecond(), "/s")
}

func (g *growth) matchNothing(ctx context.Context, topic string) error {
	conn, err := client.Dial(ctx, g.server.address, client.Options{})
	if err != nil {
		return err
	}
	defer conn.Close()
	pull := client.Pull{Group: "picky", Queue: remoting.MessageQueue{Topic: topic}, Max: 32, Filter: "no-such-tag"}
	g.median("A pull whose filter matches nothing", "ms", func() (float64, error) {
		began := time.Now()
		pulled, err := conn.Pull(ctx, pull)
		pull.Offset = pulled.Next
		return time.Since(began).Seconds() * 1e3, err
	})
	return nil
}

func (g *growth) overload(ctx context.Context) {
	b := g.open(ctx, bench.Options{Queues: 16, Size: 1024, Connections: 64, InFlight: 4096})
	for round := 1; round <= overloadRounds; round++ {
		g.step(func() error { _, err := b.Send(ctx, g.duration); return err })
		g.memory(fmt.Sprintf("64 x 4,096 in flight, round %d", round))
	}
}

// dropCache has the kernel forget the files under dir, except for pages that the broker has mapped.
func dropCache(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			err = forget(path)
		}
		if errors.Is(err, os.ErrNotExist) {
			return nil // the broker has just removed it
		}
		return err
	})
}
