// Command bench runs Tidemark, Apache RocketMQ, NATS JetStream and Kafka in turn on the
// same work, and prints in Markdown how they compare with Tidemark's goals. In the test module:
//
//	go run ./bench
//	go run ./bench -peers tidemark -modes interval -rows send,drain
//	go run ./bench -peers tidemark,apache -clients java
//	go run ./bench -grpc
//	go run ./bench -growth
//	go run ./bench -replication
//	go run ./bench -catch-up 5
//	go run ./bench -quotas 8
//
// It needs Linux, Java and Maven, and up to 20 GB of disk. Figures vary
// twofold between machines, so only the ratios from one run count.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	interval = "interval"
	always   = "always"

	rawClient  = "raw"
	javaClient = "java"
	grpcClient = "grpc"
)

type settings struct {
	peers, modes, rows, clients []string
	rounds, javaRounds          int
	duration, warmUp, rest      time.Duration
	backlog, stored             int64
	quota, inFlight             int
	grpc, growth, replication   bool
	catchUp                     float64
	heap, dir, jsonFile, svg    string
}

func main() {
	if mode := os.Getenv(limitVariable); mode != "" {
		exit(serveLimit(mode))
	}
	s, err := parseFlags(os.Args[1:])
	if err == nil {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		err = s.run(ctx)
		stop()
	}
	exit(err)
}

func exit(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func parseFlags(args []string) (*settings, error) {
	s := &settings{clients: []string{rawClient}}
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	choice := func(into *[]string, name, usage string, all ...string) {
		preset := cmp.Or(strings.Join(*into, ","), "all")
		if *into == nil {
			*into = slices.Clone(all)
		}
		flags.Func(name, fmt.Sprintf("%s: a `list` out of %s (default %s)", usage, strings.Join(all, ","), preset), func(list string) error {
			*into = nil
			for word := range strings.SplitSeq(strings.ToLower(list), ",") {
				if word = strings.TrimSpace(word); !slices.Contains(all, word) {
					return fmt.Errorf("%q is not one of %s", word, strings.Join(all, ", "))
				} else if !slices.Contains(*into, word) {
					*into = append(*into, word)
				}
			}
			return nil
		})
	}
	choice(&s.peers, "peers", "the servers to run", allPeers...)
	choice(&s.modes, "modes", "when they sync", interval, always)
	choice(&s.rows, "rows", "the work", workNames()...)
	choice(&s.clients, "clients", "each server's light client, or RocketMQ's stock Java client", rawClient, javaClient)
	flags.IntVar(&s.rounds, "rounds", 3, "timed runs of each row")
	flags.IntVar(&s.javaRounds, "java-rounds", 1, "timed runs of each row through the Java client")
	flags.DurationVar(&s.duration, "duration", 1500*time.Millisecond, "the length of a timed run")
	flags.DurationVar(&s.warmUp, "warm-up", 15*time.Second, "untimed work for each JVM, so that it has compiled its code")
	flags.DurationVar(&s.rest, "rest", 5*time.Second, "the pause between one server and the next")
	flags.Int64Var(&s.backlog, "backlog", 250_000, "messages of 1 KiB to drain; a tenth of that for many groups")
	flags.BoolVar(&s.grpc, "grpc", false, "instead, send, receive and acknowledge over gRPC, where Apache has its proxy")
	flags.IntVar(&s.inFlight, "in-flight", 1_000_000, "messages that -grpc then leaves unacknowledged, to measure Tidemark's memory; 0 for none")
	flags.BoolVar(&s.growth, "growth", false, "instead, measure Tidemark alone at ten times the usual size, in the first of -modes")
	flags.Int64Var(&s.stored, "stored", 10, "GiB of messages that -growth stores")
	flags.BoolVar(&s.replication, "replication", false, "instead, compare synced sends to one Tidemark, to three, to three that are 2 ms apart, and to Apache with a synchronous slave")
	flags.Float64Var(&s.catchUp, "catch-up", 0, "instead, have a follower catch up this many `GB`, from the log and then by snapshot")
	flags.IntVar(&s.quota, "quotas", 0, "instead, time one user beside others that flood under a quota of this many `MiB` a second, in the first of -modes")
	flags.StringVar(&s.heap, "heap", "2g", "the heap of Apache's broker, of its proxy, and of Kafka")
	flags.StringVar(&s.dir, "dir", "", "where the servers keep their data meanwhile; use a real disk (default: the temporary directory)")
	flags.StringVar(&s.jsonFile, "json", "", "also write every figure to this `file`")
	flags.StringVar(&s.svg, "svg", "", "also draw the ratios in this `file`")
	_ = flags.Parse(args) // it exits on an error
	switch {
	case flags.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case s.rounds < 1 || s.javaRounds < 1 || s.backlog < 1 || s.duration <= 0:
		return nil, errors.New("-rounds, -java-rounds, -backlog and -duration must be above zero")
	case s.grpc:
		s.clients = []string{grpcClient}
	}
	if !slices.Contains(s.clients, rawClient) {
		s.peers = slices.DeleteFunc(s.peers, func(peer string) bool { return !servesStockClients(peer) })
	}
	return s, nil
}

func (s *settings) run(ctx context.Context) error {
	dir, err := os.MkdirTemp(s.dir, "tidemark-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	r := &runner{settings: s, dir: dir, samples: samples{}, began: time.Now()}
	switch {
	case s.growth:
		return r.runGrowth(ctx)
	case s.replication:
		return r.runReplication(ctx)
	case s.quota > 0:
		return r.runQuotas(ctx)
	case s.catchUp > 0:
		return r.runCatchUp(ctx)
	}
	debug.SetGCPercent(400) // NATS's and Kafka's clients allocate for each message, and this heap is small
	failed := r.runAll(ctx)

	// What was measured before a failure is still worth showing.
	report := r.samples.report(s.modes)
	report.print(os.Stdout)
	if s.grpc && s.inFlight > 0 && slices.Contains(s.peers, tidemark) && ctx.Err() == nil {
		failed = errors.Join(failed, r.runInFlight(ctx))
	}
	if s.jsonFile != "" {
		encoded, err := json.MarshalIndent(report, "", "  ")
		if err == nil {
			err = os.WriteFile(s.jsonFile, append(encoded, '\n'), 0o644)
		}
		failed = errors.Join(failed, err)
	}
	if s.svg != "" {
		failed = errors.Join(failed, os.WriteFile(s.svg, report.chart(), 0o644))
	}
	if missed := report.missed(); missed > 0 {
		failed = errors.Join(failed, fmt.Errorf("goals missed: %d", missed))
	}
	return failed
}
