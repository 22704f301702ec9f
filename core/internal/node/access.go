package node

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"

	"github.com/tidemarkmq/tidemark/core/internal/access"
	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/config"
)

func (n *Node) readAccess(cfg *config.Config) (*access.Settings, error) {
	bound := func(l net.Listener) netip.AddrPort { return l.Addr().(*net.TCPAddr).AddrPort() }
	s, err := access.Read(cfg, access.Ports{
		NameServer: bound(n.sockets.nameServer), Broker: bound(n.sockets.broker), Admin: bound(n.sockets.admin),
	}, n.logger)
	if old := n.access.Load(); err == nil && old != nil {
		err = s.CheckChange(old)
	}
	return s, err
}

func (n *Node) useAccess(s *access.Settings) {
	n.access.Store(s)
	if n.users != nil {
		n.users.Use(s)
	}
	for _, warning := range s.Warnings {
		n.logger.Warn(warning)
	}
}

func (n *Node) readSecrets(context.Context) error {
	s, err := n.readAccess(n.config)
	if err != nil {
		return err
	}
	if n.useAccess(s); s.AdminTLS {
		n.sockets.admin = tls.NewListener(n.sockets.admin, &tls.Config{
			GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return n.access.Load().TLS(), nil },
		})
	}
	return nil
}

func (n *Node) openUsers(context.Context) (err error) {
	n.users, err = access.Open(n.store, n.access.Load())
	return err
}

func (n *Node) clientTLS() (_ *tls.Config, required bool) { return n.access.Load().ClientTLS() }

func (n *Node) adminURL() string {
	if n.access.Load().AdminTLS {
		return "https://" + n.Addresses.Admin
	}
	return "http://" + n.Addresses.Admin
}

// peerAccess is how this broker gets into other brokers and name servers.
func (n *Node) peerAccess() (a client.Access, err error) {
	if a.User = n.config.ACL.PeerUser; a.User != "" {
		a.Secret = n.users.Find(a.User).Secret // the configuration has that user, or it would not have loaded
	}
	if file := n.config.TLS.PeerCAFile; file != "" {
		if a.TLS, err = client.Trust(file); err != nil {
			return a, fmt.Errorf("tls.peer_ca_file: %w", err)
		}
	}
	return a, nil
}
