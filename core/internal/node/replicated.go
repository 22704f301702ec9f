package node

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"

	"github.com/tidemarkmq/tidemark/core/internal/catalog/access"
	"github.com/tidemarkmq/tidemark/core/internal/frontend/admin"
	"github.com/tidemarkmq/tidemark/core/internal/frontend/console"
	"github.com/tidemarkmq/tidemark/core/internal/frontend/gateway"
	"github.com/tidemarkmq/tidemark/core/internal/frontend/remoting/handlers"
	"github.com/tidemarkmq/tidemark/core/internal/frontend/remoting/transport"
	"github.com/tidemarkmq/tidemark/core/internal/operator/metrics"
	"github.com/tidemarkmq/tidemark/core/internal/storage/replica"
	"github.com/tidemarkmq/tidemark/core/internal/storage/replica/peer"
	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/buildinfo"
	"github.com/tidemarkmq/tidemark/internal/config"
)

// replicated is a node's part in a replicated broker.
type replicated struct {
	*process
	replica   *replica.Node
	gateway   gateway.Gateway
	front     admin.Front
	forwarded *handedListener // admin requests from followers
}

func (n *Node) serveReplicated(ctx context.Context) error {
	cfg := n.config.Replication
	trust, err := peerTrust(cfg)
	if err != nil {
		return fmt.Errorf("replication: %w", err)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cfg.Listen)
	if err != nil {
		return fmt.Errorf("replication.listen: %w", err)
	}
	n.onStop(func() { _ = listener.Close() }) // the replica has closed it already, unless the start failed

	n.listenGRPC(ctx)

	r := &replicated{process: &n.process, forwarded: newHandedListener(listener.Addr())}
	r.replica = replica.New(replica.Options{
		Name: cfg.Node, Peers: cfg.Peers, Listener: listener, TLS: trust, ElectionTimeout: cfg.ElectionTimeout,
		Store: n.storeOptions(), Broker: n.Addresses.Advertised, GRPC: n.advertisedGRPC(), Version: buildinfo.Version(), Logger: n.logger,
		Lead: r.lead, Forwarded: r.take, Reload: n.Reload, Keys: func() []string { return n.access.Load().KeyIDs() },
	})
	own := &admin.API{Replicas: r.replica, Logger: n.logger, Hosts: n.adminHosts(), Console: console.Handler()}
	if own.Metrics, err = metrics.Follower(n.config, n.syncs, r.replica.Status); err != nil {
		return err
	}
	r.front = admin.Front{Own: own, Problem: r.replica.Problem, Leads: r.replica.Leads, Dial: r.dialAdmin}
	r.gateway = gateway.Gateway{
		Node: r.replica, Leading: r.leading, AdmitGRPC: r.admitGRPC, MaxConnections: n.config.MaxConnections, Memory: n.memory.Connections.Account(),
		Refusing: n.newServer(handlers.Leaderless(r.replica.Problem), nil),
	}
	n.onStop(func() { n.shutDown(handOverTimeout, r.gateway.Refusing.Shutdown) })
	n.serveHTTP(r.forwarded, access.RequireToken(n.access.Load, r.front.Handler(true)))
	if err := r.replica.Start(ctx); err != nil {
		return err
	}
	n.done = r.replica.Done()
	listeners := n.clientListeners(ctx)
	n.run(func(ctx context.Context) { r.gateway.Run(ctx, listeners, n.sockets.grpc) })
	n.openAdmin(r.front.Handler(false), (&admin.Readiness{Status: r.replica.Status}).Unready)
	n.stops = append(n.stops, r.replica.Close) // first, so that clients get their last replies through the gateway
	n.onStop(r.gateway.Leave)
	return nil
}

func peerTrust(cfg *config.Replication) (*tls.Config, error) {
	if cfg.CertFile != "" {
		return peer.TrustAuthority(cfg.CertFile, cfg.KeyFile, cfg.CAFile)
	}
	secret, err := cfg.Secret.Read()
	if secret == "" {
		return nil, err
	}
	return peer.TrustSecret(secret)
}

func (r *replicated) lead(ctx context.Context, leadership replica.Leadership) (stop func(), err error) {
	b := &broker{process: r.process, store: leadership.Store, replica: r.replica, leadership: leadership}
	if err := b.open(ctx); err != nil {
		return nil, err
	}
	b.onStop(r.front.Lead(b.api))
	return func() { _ = b.stop() }, nil // only closing a store can fail, and this one stays open
}

func (r *replicated) leading() *transport.Server {
	if b := r.current.Load(); b != nil {
		return b.server
	}
	return nil
}

func (r *replicated) admitGRPC(conn net.Conn) bool {
	b := r.current.Load()
	return b != nil && b.grpc.Admit(conn) == nil
}

func (r *replicated) take(ctx context.Context, purpose replica.Purpose, conn net.Conn) {
	switch purpose {
	case replica.ForClient, replica.ForVIP, replica.ForGRPC:
		r.gateway.Take(ctx, purpose, conn)
	case replica.ForLeaving:
		r.gateway.DisconnectClients(conn)
	case replica.ForAdmin:
		r.forwarded.hand(ctx, conn)
	}
}

func (r *replicated) dialAdmin(ctx context.Context, client netip.AddrPort) (net.Conn, error) {
	return r.replica.Forward(ctx, replica.ForAdmin, client)
}

// replication is the status of the nodes, or nil on a single one.
func (b *broker) replication() func() adminapi.Replication {
	if b.replica == nil {
		return nil
	}
	return b.replica.Status
}
