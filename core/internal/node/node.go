// Package node puts a broker together: it starts each part in the order of
// their dependencies, and stops them in reverse.
package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/access"
	"github.com/tidemarkmq/tidemark/core/internal/clock"
	"github.com/tidemarkmq/tidemark/core/internal/cluster"
	"github.com/tidemarkmq/tidemark/core/internal/consume"
	"github.com/tidemarkmq/tidemark/core/internal/delays"
	"github.com/tidemarkmq/tidemark/core/internal/handlers"
	"github.com/tidemarkmq/tidemark/core/internal/journal"
	"github.com/tidemarkmq/tidemark/core/internal/kvconfig"
	"github.com/tidemarkmq/tidemark/core/internal/metrics"
	"github.com/tidemarkmq/tidemark/core/internal/policies"
	"github.com/tidemarkmq/tidemark/core/internal/produce"
	"github.com/tidemarkmq/tidemark/core/internal/producers"
	"github.com/tidemarkmq/tidemark/core/internal/replay"
	"github.com/tidemarkmq/tidemark/core/internal/retention"
	"github.com/tidemarkmq/tidemark/core/internal/routes"
	"github.com/tidemarkmq/tidemark/core/internal/settings"
	"github.com/tidemarkmq/tidemark/core/internal/store"
	"github.com/tidemarkmq/tidemark/core/internal/telemetry"
	"github.com/tidemarkmq/tidemark/core/internal/topics"
	"github.com/tidemarkmq/tidemark/core/internal/traffic"
	"github.com/tidemarkmq/tidemark/core/internal/transactions"
	"github.com/tidemarkmq/tidemark/core/internal/transport"
	"github.com/tidemarkmq/tidemark/internal/buildinfo"
	"github.com/tidemarkmq/tidemark/internal/config"
)

// stopPatience is how long a stopping broker waits for clients to take their last replies.
const stopPatience = 5 * time.Second

// Node is a running broker.
type Node struct {
	Addresses Addresses

	config *config.Config // as it was at the start
	logger *slog.Logger
	clock  *clock.Clock
	latest int64 // the latest store time of earlier runs

	sockets   sockets
	access    atomic.Pointer[access.Settings]
	users     *access.List
	telemetry *telemetry.Provider
	policies  *policies.Host
	store     *store.Store
	journal   *journal.Journal
	topics    *topics.Registry
	settings  *settings.Registry
	consumers *consume.Service
	replayer  *replay.Replayer
	shadow    *replay.Shadow
	messaging handlers.Messaging
	routes    *routes.Table
	cluster   *cluster.Member
	metrics   *metrics.Service

	reloading sync.Mutex
	stops     []func() error
	stop      func() error
}

// Start returns once clients can be served. ctx bounds only the start.
func Start(ctx context.Context, cfg *config.Config, logger *slog.Logger) (*Node, error) {
	n := &Node{config: cfg, logger: logger, clock: clock.New(clock.System(), logger)}
	n.stop = sync.OnceValue(func() (err error) {
		for _, stop := range slices.Backward(n.stops) {
			err = errors.Join(err, stop())
		}
		return err
	})
	// Whatever can fail without the data comes first, so that such a failure leaves the data alone.
	for _, step := range []func(context.Context) error{
		n.listen, n.readSecrets, n.startTelemetry, n.startPolicies, n.openStore, n.openUsers, n.startMessaging, n.startConsuming, n.openCluster, n.startMetrics, n.serveClients, n.joinCluster, n.serveAdmin,
	} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, n.Close())
		}
	}
	return n, nil
}

// Close stops the broker cleanly. Further calls return the same result.
func (n *Node) Close() error { return n.stop() }

func (n *Node) onStop(stop func()) {
	n.stops = append(n.stops, func() error { stop(); return nil })
}

// run has work go on until the broker stops.
func (n *Node) run(work func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	var done sync.WaitGroup
	done.Go(func() { work(ctx) })
	n.onStop(func() {
		cancel()
		done.Wait()
	})
}

func (n *Node) startTelemetry(context.Context) (err error) {
	n.telemetry, err = telemetry.Start(n.config.Tracing, telemetry.Options{
		Logger: n.logger, Version: buildinfo.Version(), Instance: n.config.Cluster.BrokerName,
	})
	if err == nil {
		n.onStop(func() {
			if err := n.telemetry.Close(); err != nil {
				n.logger.Warn("some spans were not exported", "error", err)
			}
		})
	}
	return err
}

func (n *Node) startPolicies(ctx context.Context) (err error) {
	if n.policies, err = policies.Start(ctx, n.config, policies.Options{Logger: n.logger, Tracer: n.telemetry.Tracer()}); err == nil {
		n.onStop(n.policies.Close)
	}
	return err
}

func (n *Node) openStore(context.Context) (err error) {
	cfg := n.config
	n.store, err = store.Open(store.Options{
		Dir: cfg.DataDir, SyncAlways: cfg.Storage.Fsync == config.FsyncAlways, SyncInterval: cfg.Storage.SyncInterval,
		SegmentBytes: cfg.Storage.SegmentSize, MinFreeBytes: cfg.Storage.MinFree, Logger: n.logger, Now: n.clock.Now,
	})
	if err != nil {
		return err
	}
	n.stops = append(n.stops, n.store.Close)
	n.latest = n.store.Latest()
	n.journal, err = journal.Open(n.store, journal.Options{
		Retention: cfg.Journal.Retention, MaxDecisions: cfg.Journal.MaxDecisions, Tracer: n.telemetry.Tracer(), Logger: n.logger,
		Now: n.clock.Now,
	})
	if err != nil {
		return err
	}
	n.topics, err = topics.Open(n.store, topics.Options{
		Cluster: cfg.Cluster.Name, Broker: cfg.Cluster.BrokerName,
		AutoCreate: cfg.Messages.AutoCreateTopics, DefaultQueues: cfg.Messages.DefaultQueues,
	})
	if err != nil {
		return err
	}
	n.settings, err = settings.Open(n.store)
	return err
}

func (n *Node) startMessaging(context.Context) (err error) {
	cfg := n.config
	m := handlers.Messaging{BrokerName: cfg.Cluster.BrokerName, Store: n.store, Settings: n.settings, Producers: producers.NewRegistry()}
	m.Traffic = traffic.New(time.Now())
	placer := produce.NewPlacer(n.topics, n.logger)
	m.Delays = delays.Start(n.store, placer, delays.Options{Levels: cfg.Messages.DelayLevels, MaxDelay: cfg.Messages.MaxDelay, Logger: n.logger, Now: n.clock.Now})
	n.onStop(m.Delays.Close)
	m.Transactions, err = transactions.Start(n.store, placer, m.Producers, transactions.Options{
		FirstCheck: cfg.Transactions.FirstCheck, CheckInterval: cfg.Transactions.CheckInterval,
		MaxChecks: cfg.Transactions.MaxChecks, Logger: n.logger, Now: n.clock.Now,
	})
	if err != nil {
		return err
	}
	n.onStop(m.Transactions.Close)
	m.Producer = produce.New(produce.Options{
		Store: n.store, Topics: n.topics, Settings: n.settings, Delays: m.Delays, Transactions: m.Transactions,
		Cluster: cfg.Cluster.Name, MaxBody: int(cfg.Messages.MaxBody),
	})
	n.messaging = m
	return nil
}

func (n *Node) startConsuming(context.Context) (err error) {
	n.replayer = replay.New(n.store, n.journal, n.policies.Trial(), replay.Options{Tracer: n.telemetry.Tracer(), Logger: n.logger})
	if n.shadow, err = n.replayer.Shadow(n.policies.Shadow()); err != nil {
		return err
	}
	n.onStop(n.shadow.Close)
	n.consumers, err = consume.Start(consume.Options{
		Store: n.store, Topics: n.topics, Settings: n.settings, Journal: n.journal, Policies: n.policies, Logger: n.logger, Now: n.clock.Now,
		Doubt: func(topic string) string { return n.cluster.Doubt(topic) },
	})
	if err != nil {
		return err
	}
	n.onStop(n.consumers.Close)
	n.run(retention.Keeper{
		Retention: n.config.Storage.Retention, Store: n.store, Consumers: n.consumers, Journal: n.journal, Logger: n.logger,
		Clock: clock.System(), Latest: n.latest,
	}.Run)
	return nil
}

func (n *Node) serveClients(context.Context) error {
	h := &handlers.Handlers{
		Logger: n.logger, StoreHost: n.sockets.storeHost, Routes: n.routes, Topics: n.topics, Consumers: n.consumers, Messaging: n.messaging,
		Config: n.config, KV: kvconfig.New(n.store), Users: n.users, Cluster: n.cluster,
	}
	n.run(n.sampleTraffic)
	server := transport.NewServer(h.Open, transport.Options{Logger: n.logger, MaxConnections: n.config.MaxConnections, TLS: n.clientTLS})
	server.Serve(n.sockets.nameServer)
	server.Serve(n.sockets.broker)
	n.onStop(func() {
		ctx, cancel := context.WithTimeout(context.Background(), stopPatience)
		defer cancel()
		if err := server.Shutdown(ctx); err != nil {
			n.logger.Warn("some clients did not take their last replies", "error", err)
		}
	})
	return nil
}

// Reload reads the configuration file again, and puts its policies, users, token and certificate in force. If it fails, nothing changes.
func (n *Node) Reload(ctx context.Context) error {
	if n.config.File == "" {
		return errors.New("the broker was started without a configuration file")
	}
	n.reloading.Lock()
	defer n.reloading.Unlock()
	var rights *access.Settings
	cfg, err := config.Load(n.config.File)
	if err == nil {
		rights, err = n.readAccess(cfg)
	}
	if err == nil {
		err = n.policies.Reload(ctx, cfg)
	}
	if err != nil {
		n.logger.Error("the reload failed, and the old policies stay in force", "error", err)
		return fmt.Errorf("the old policies stay in force: %w", err)
	}
	n.useAccess(rights)
	n.shadow.Use(n.policies.Shadow())
	n.logger.Info("reloaded", "file", cfg.File, "policy", cfg.Policy.Use, "rules", len(cfg.Policy.Rules))
	return nil
}
