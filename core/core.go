// Package core runs a Tidemark broker inside a Go program, such as a test.
//
// Policies always run in a process of their own. For a bundled one, that process
// is the program itself, started again. So its main, or its TestMain, must begin with
//
//	plugins.ServeIfAsked()
package core

import (
	"context"
	"errors"
	"io"
	"log/slog"

	"github.com/tidemarkmq/tidemark/core/internal/node"
	"github.com/tidemarkmq/tidemark/internal/config"
)

// Options say how to configure a broker. The zero value gives the defaults, with
// the data under the working directory.
type Options struct {
	// File is the path of a broker.toml.
	File string
	// TOML is the text of one, for use instead of File.
	TOML string
	// Dir is where the relative paths in TOML start, the data directory among them.
	Dir string
	// Node, if given, takes the place of replication.node, so that all nodes can share one file.
	Node string
	// FreePorts has the broker listen on free loopback ports, whatever is configured.
	FreePorts bool
	// Log takes the broker's log, at the level and in the format configured. If it is nil, nothing is logged.
	Log io.Writer
}

// Broker is a running name server and broker.
type Broker struct{ node *node.Node }

// Start returns once clients can be served. With replication it does not wait for
// a leader: /healthz tells. ctx bounds only the start: Close stops the broker.
func Start(ctx context.Context, o Options) (*Broker, error) {
	cfg, err := o.config()
	if err != nil {
		return nil, err
	}
	if o.FreePorts {
		const free = "127.0.0.1:0"
		cfg.Listen = config.Listen{NameServer: free, Broker: free, GRPC: free, Admin: free, AdminHosts: cfg.Listen.AdminHosts}
	}
	n, err := node.Start(ctx, cfg, newLogger(o.Log, cfg.Log))
	if err != nil {
		return nil, err
	}
	return &Broker{n}, nil
}

func (o Options) config() (*config.Config, error) {
	switch {
	case o.File == "":
		return config.ParseAs(o.TOML, o.Dir, o.Node)
	case o.TOML != "" || o.Dir != "":
		return nil, errors.New("give either File, or TOML and Dir")
	}
	return config.LoadAs(o.File, o.Node)
}

func newLogger(w io.Writer, cfg config.Log) *slog.Logger {
	options := &slog.HandlerOptions{Level: cfg.Level}
	switch {
	case w == nil:
		return slog.New(slog.DiscardHandler)
	case cfg.Format == config.FormatJSON:
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}

// NameServer is the address, as host:port, to give RocketMQ clients.
func (b *Broker) NameServer() string { return b.node.Addresses.NameServer }

// Address is the broker's address, as routes name it.
func (b *Broker) Address() string { return b.node.Addresses.Advertised }

// GRPC is the endpoint, as host:port, to give RocketMQ 5's gRPC SDKs. It is empty if that port is not open.
func (b *Broker) GRPC() string { return b.node.Addresses.GRPC }

// Admin is the address of the HTTP admin port.
func (b *Broker) Admin() string { return b.node.Addresses.Admin }

// String describes the broker for a person: its addresses, its data and its policies.
func (b *Broker) String() string { return b.node.Describe() }

// Reload reads File again, and puts its policies, rules, retention, users and secrets in
// force with no connection dropped. If it fails, the old ones stay.
func (b *Broker) Reload(ctx context.Context) error { return b.node.Reload(ctx) }

// MemoryBudget is memory.budget in bytes, or what has been chosen in its place. The broker
// keeps what clients make it hold within that, and leaves Go's soft memory limit to the program.
func (b *Broker) MemoryBudget() int64 { return b.node.MemoryBudget }

// Done is closed once the broker serves no more. A replicated node stops by itself
// when it cannot go on, as when it has been removed; Close then says why.
func (b *Broker) Done() <-chan struct{} { return b.node.Done() }

// Close answers the requests in progress, stores what is pending and stops the plugins.
func (b *Broker) Close() error { return b.node.Close() }
