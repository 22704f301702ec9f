package node

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"

	"github.com/tidemarkmq/tidemark/core/internal/catalog/access"
	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/config"
)

func (p *process) readAccess(cfg *config.Config) (*access.Settings, error) {
	bound := func(l net.Listener) (none netip.AddrPort) {
		if l == nil {
			return none
		}
		return l.Addr().(*net.TCPAddr).AddrPort()
	}
	s, err := access.Read(cfg, access.Ports{
		VIP:        bound(cmp.Or(p.sockets.vip, p.sockets.broker)), // the default is as open as the broker's port
		NameServer: bound(p.sockets.nameServer), Broker: bound(p.sockets.broker), GRPC: bound(p.sockets.grpc), Admin: bound(p.sockets.admin),
	}, p.logger)
	if old := p.access.Load(); err == nil && old != nil {
		err = s.CheckChange(old)
	}
	return s, err
}

func (p *process) useAccess(s *access.Settings) {
	p.access.Store(s)
	for _, warning := range s.Warnings {
		p.logger.Warn(warning)
	}
}

func (p *process) readSecrets(context.Context) error {
	s, err := p.readAccess(p.config)
	if err != nil {
		return err
	}
	if _, err := p.clusterTrust(); err != nil { // only a leader uses it, but a follower must not find out by being elected
		return err
	}
	if p.useAccess(s); s.AdminTLS {
		p.sockets.admin = tls.NewListener(p.sockets.admin, &tls.Config{
			GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return p.access.Load().TLS(), nil },
		})
	}
	return nil
}

func (b *broker) openUsers(context.Context) (err error) {
	o := access.Options{Logger: b.logger, Purged: b.keeper.Ask}
	if b.replica != nil {
		o.NodeKeys = b.replica.NodeKeys
	}
	if b.Users, err = access.Open(b.store, b.access.Load(), o); err != nil {
		return err
	}
	b.run(b.Users.Run)
	switch on, count := b.Users.Enabled(), len(b.Users.Users()); {
	case on && count == 0:
		b.logger.Warn("the ACL is on and there is no user, so every client is refused; list one under [acl.user.NAME]")
	case !on && count > 0:
		b.logger.Warn("the ACL is off, so its users' rights do not apply; acl.enabled = true switches it on", "users", count)
	}
	return nil
}

func (p *process) clientTLS() (_ *tls.Config, required bool) { return p.access.Load().ClientTLS() }

func (p *process) grpcTLS() (_ *tls.Config, required bool) { return p.access.Load().GRPCTLS() }

func (p *process) adminURL() string {
	if p.access.Load().AdminTLS {
		return "https://" + p.Addresses.Admin
	}
	return "http://" + p.Addresses.Admin
}

// clusterAccess is how this broker gets into other brokers and name servers.
func (b *broker) clusterAccess() (a client.Access, err error) {
	if a.User = b.config.Cluster.User; a.User != "" {
		a.Secret = b.Users.Find(a.User).Secret // the configuration has that user, or it would not have loaded
	}
	a.TLS, err = b.clusterTrust()
	return a, err
}

func (p *process) clusterTrust() (trust *tls.Config, err error) {
	if file := p.config.Cluster.CAFile; file != "" {
		if trust, err = client.Trust(file); err != nil {
			return nil, fmt.Errorf("cluster.ca_file: %w", err)
		}
	}
	return trust, nil
}
