package main

import (
	"slices"

	"github.com/tidemarkmq/tidemark/internal/cli/bench"
)

type kind string

const (
	send    kind = "send"
	drain   kind = "drain"
	deliver kind = "deliver"
)

// deliverRate is the messages a second at which delivery is timed.
const deliverRate = 5000

// roundBytes ends a run of sends early, which bounds the disk that the benchmark needs.
const roundBytes = 1 << 30

// work is one load, and the rows of the table that it yields.
type work struct {
	name    string
	kind    kind
	options bench.Options
	rows    []row
}

// row is one figure.
type row struct {
	name, title, unit string
	lowerIsBetter     bool
	of                func(bench.Result) float64
}

func rate(name, title string) row {
	return row{name, title, "/s", false, bench.Result.PerSecond}
}

func cpu(name, title string) row {
	return row{name, title, "µs", true, func(r bench.Result) float64 { return r.CPU.Seconds() * 1e6 / float64(r.Messages) }}
}

var usual = bench.Options{Queues: 16, Size: 1024, Connections: 4, InFlight: 64}

func p99(name, title string) row {
	return row{name, title, "ms", true, func(r bench.Result) float64 { return r.P99.Seconds() * 1e3 }}
}

var (
	small   = bench.Options{Queues: 16, Size: 128, Connections: 4, InFlight: 64}
	single  = bench.Options{Queues: 16, Size: 1024, Connections: 1, InFlight: 1}
	batched = bench.Options{Queues: 16, Size: 1024, Connections: 4, InFlight: 4, Batch: 64}
	fanned  = bench.Options{Queues: 16, Size: 1024, Connections: 4, InFlight: 64, Groups: 32}
)

var works = []work{
	{"send", send, usual, []row{rate("send", "Send 1 KiB, 16 queues, 4 × 64 in flight"), cpu("send-cpu", "CPU per message sent")}},
	{"small", send, small, []row{rate("small", "Send 128 B")}},
	{"queues", send, bench.Options{Queues: 1000, Size: 1024, Connections: 4, InFlight: 64}, []row{rate("queues", "Send over 1,000 queues")}},
	{"single", send, single, []row{rate("single", "One sender, one in flight")}},
	{"drain", drain, usual, []row{rate("drain", "Drain a backlog, 32 a pull"), cpu("drain-cpu", "CPU per message drained")}},
	{"latency", deliver, usual, []row{p99("latency", "To a waiting reader at 5,000/s, p99")}},
	{"groups", drain, fanned, []row{rate("groups", "Drain by 32 groups at once")}},
	{"fan-out", deliver, fanned, []row{p99("fan-out", "To 32 waiting groups at 500/s, p99")}},
	// These come last, since the disk is busy for a while after them.
	{"batch", send, batched, []row{rate("batch", "Send batches of 64, 4 × 4 in flight")}},
	{"large", send, bench.Options{Queues: 16, Size: 100 << 10, Connections: 4, InFlight: 8}, []row{rate("large", "Send 100 KiB, 4 × 8 in flight")}},
}

// rate is the messages a second at which a delivery is timed.
func (w work) rate() int {
	if w.options.Groups > 1 {
		return deliverRate / 10
	}
	return deliverRate
}

// suitsJava reports whether JavaLoad can do the work. The stock client would compress a large body.
func (w work) suitsJava() bool {
	return w.options.Batch == 0 && w.options.Groups == 0 && w.options.Size < 4096
}

// The rows of the two works over gRPC.
var (
	grpcSendRows    = []row{rate("grpc-send", "Send 1 KiB, 16 queues, 4 × 64 in flight"), cpu("grpc-send-cpu", "CPU per message sent")}
	grpcConsumeRows = []row{rate("grpc-consume", "Receive 32 a call, acknowledge one a call"), cpu("grpc-consume-cpu", "CPU per message received and acknowledged")}
)

// These two are measured once for each start of a server.
var (
	memoryRow = row{name: "memory", title: "Anonymous memory after all that", unit: "MB", lowerIsBetter: true}
	startRow  = row{name: "start", title: "Start to ready", unit: "s", lowerIsBetter: true}
)

func workNames() (names []string) {
	for _, w := range works {
		names = append(names, w.name)
	}
	return names
}

func allRows() (rows []row) {
	for _, w := range works {
		rows = append(rows, w.rows...)
	}
	return slices.Concat(rows, []row{memoryRow, startRow}, grpcSendRows, grpcConsumeRows)
}
