package replica

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/replica/peer"
)

// Port is one of those whose connections a follower passes on to the leader.
type Port string

// The ports.
const (
	ClientPort Port = "client"
	AdminPort  Port = "admin"
	// LeavingPort is no node's own. On it, a follower that is stopping names the clients that it has passed on.
	LeavingPort Port = "leaving"
)

// Leads reports whether this node takes itself for the leader.
func (n *Node) Leads() bool { return n.route.Load().id == n.id }

// Forward opens a connection that the leader takes for one from client. It closes when the leader changes.
func (n *Node) Forward(ctx context.Context, port Port, client netip.AddrPort) (net.Conn, error) {
	to := n.route.Load()
	if to.name == "" || to.id == n.id {
		return nil, errors.New("the leader is changing; try again")
	}
	conn, _, err := n.dial(ctx, to.name, to.address, hello{Purpose: string(port), Client: client})
	if err != nil {
		return nil, fmt.Errorf("node %s cannot reach the leader, %s: %w", n.Name, to.name, err)
	}
	return tunnel(conn, client, context.AfterFunc(to.ctx, func() { conn.Close() })), nil
}

// forwarded is a connection between nodes that carries a client's bytes.
type forwarded struct {
	*peer.Conn
	client  netip.AddrPort
	release func() bool // may be nil
}

func tunnel(conn *peer.Conn, client netip.AddrPort, release func() bool) net.Conn {
	conn.Patience = 0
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
