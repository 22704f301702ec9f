package node

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/access"
	"github.com/tidemarkmq/tidemark/core/internal/admin"
	"github.com/tidemarkmq/tidemark/core/internal/console"
	"github.com/tidemarkmq/tidemark/core/internal/doctor"
	"github.com/tidemarkmq/tidemark/core/internal/history"
	"github.com/tidemarkmq/tidemark/core/internal/messages"
	"github.com/tidemarkmq/tidemark/core/internal/produce"
	"github.com/tidemarkmq/tidemark/core/internal/reports"
	"github.com/tidemarkmq/tidemark/core/internal/resets"
	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/buildinfo"
)

func (n *Node) newAPI() *admin.API {
	cfg := n.config
	recorder := &history.Recorder{
		Store: n.store, Topics: n.topics, Consumers: n.consumers, Journal: n.journal, Retention: cfg.Storage.Retention, Logger: n.logger,
	}
	doc := &doctor.Doctor{Store: n.store, Topics: n.topics, Consumers: n.consumers, Policies: n.policies, Retention: cfg.Storage.Retention}
	doc.Cluster = n.cluster.Findings
	return &admin.API{
		Store: n.store, Journal: n.journal, Consumers: n.consumers, Replayer: n.replayer, Reload: n.Reload, Logger: n.logger,
		History: recorder, Doctor: doc, Console: console.Handler(), Metrics: n.metrics,
		Resets: &resets.Service{Topics: n.topics, Consumers: n.consumers, Journal: n.journal, History: recorder},
		Messages: &messages.Service{
			Store: n.store, Topics: n.topics, Consumers: n.consumers, Journal: n.journal,
			Placer: produce.NewPlacer(n.topics, n.logger), StoreHost: n.sockets.storeHost,
		},
		Reports: &reports.Reporter{
			Store: n.store, Topics: n.topics, Consumers: n.consumers, Journal: n.journal, Host: n.policies, Shadow: n.shadow, Doctor: doc,
			Identity: adminapi.Overview{
				Version: buildinfo.Version(), Cluster: cfg.Cluster.Name, Broker: cfg.Cluster.BrokerName, Started: time.Now(),
				NameServer: n.Addresses.NameServer, Address: n.Addresses.Advertised, RetentionSeconds: int64(cfg.Storage.Retention.Seconds()),
			},
		},
		Hosts: append([]string{cfg.Listen.Admin, cfg.Listen.Advertise}, cfg.Listen.AdminHosts...),
	}
}

func (n *Node) serveAdmin(context.Context) error {
	api := n.spread(n.newAPI())
	n.run(api.History.Run)
	server := &http.Server{
		Handler: access.RequireToken(n.access.Load, api.Handler()), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(n.logger.Handler(), slog.LevelWarn),
	}
	requests, endRequests := context.WithCancel(context.Background())
	server.BaseContext = func(net.Listener) context.Context { return requests }
	n.run(func(context.Context) {
		if err := server.Serve(n.sockets.admin); !errors.Is(err, http.ErrServerClosed) {
			n.logger.Error("the admin port has stopped", "error", err)
		}
	})
	// A change in progress gets a moment to finish. A browser's spare connection would hold Shutdown for longer.
	n.onStop(func() {
		endRequests()
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
	})
	return nil
}
