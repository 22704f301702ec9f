package replica

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/storage/replica/peer"
	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/pause"
)

// Leads reports whether this node takes itself for the leader.
func (n *Node) Leads() bool { return n.route.Load().id == n.id }

// Forward opens a connection that the leader takes for one from client. It closes when the leader changes:
// an operator's a little later, since a leader that steps down still says how its last requests ended.
func (n *Node) Forward(ctx context.Context, purpose Purpose, client netip.AddrPort) (net.Conn, error) {
	to := n.route.Load()
	if to.name == "" || to.id == n.id {
		return nil, errors.New(adminapi.LeaderChanging)
	}
	conn, _, err := n.dial(ctx, to.name, to.address, hello{Purpose: purpose, Client: client})
	if err != nil {
		return nil, fmt.Errorf("node %s cannot reach the leader, %s: %w", n.Name, to.name, err)
	}
	return tunnel(conn, client, context.AfterFunc(to.ctx, func() {
		if purpose == ForAdmin {
			pause.For(n.ctx, (settleTimeouts+1)*n.ElectionTimeout)
		}
		conn.Close()
	})), nil
}

// forwarded is a connection between nodes that carries a client's bytes.
type forwarded struct {
	*peer.Conn
	client  netip.AddrPort
	release func() bool // may be nil
}

func tunnel(conn *peer.Conn, client netip.AddrPort, release func() bool) net.Conn {
	conn.IdleTimeout = 0
	_ = conn.SetDeadline(time.Time{}) // fails only if closed
	return forwarded{conn, client, release}
}

func (f forwarded) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(f.client) }

func (f forwarded) Close() error {
	if f.release != nil {
		f.release()
	}
	return f.Conn.Close()
}
