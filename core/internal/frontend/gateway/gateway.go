// Package gateway takes the clients' connections to a node of a replicated broker.
// The leader serves them, a follower passes their bytes on to the leader, and a
// node without a leader has them refused. So any node's address is the broker's.
package gateway

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/base/memory"
	"github.com/tidemarkmq/tidemark/core/internal/frontend/remoting/transport"
	"github.com/tidemarkmq/tidemark/core/internal/storage/replica"
	"github.com/tidemarkmq/tidemark/internal/pause"
)

const (
	// leaderTimeout is how long a new connection waits for a leader. Java gives a send 3 seconds.
	leaderTimeout = time.Second
	pollInterval  = 20 * time.Millisecond
	// forwardCost is the memory of a connection that is passed on: two goroutines, their buffers, and TLS to the leader.
	forwardCost = 128 << 10
)

// Gateway is safe for concurrent use. Set its fields before Run.
type Gateway struct {
	Node           *replica.Node
	Leading        func() *transport.Server // nil unless this node serves
	AdmitGRPC      func(net.Conn) bool      // false unless this node serves, and has taken the connection
	Refusing       *transport.Server
	MaxConnections int
	Memory         *memory.Account // is charged for the connections that wait, or are passed on

	open      atomic.Int64 // that wait, or are passed on
	forwarded sync.Map     // each net.Conn that is passed on, with its replica.Purpose
}

// Run takes connections from the listeners, and closes them all when ctx ends. grpc may be nil.
func (g *Gateway) Run(ctx context.Context, remoting []net.Listener, grpc net.Listener) {
	var all sync.WaitGroup
	defer all.Wait()
	for _, listener := range remoting {
		defer listener.Close()
		all.Go(func() { accept(ctx, listener, &all, g.takeRemoting) })
	}
	if grpc != nil {
		defer grpc.Close()
		all.Go(func() { accept(ctx, grpc, &all, g.takeGRPC) })
	}
	for pause.For(ctx, 5*pollInterval) {
		// Taken first, so that none is closed which was refused after the look.
		if refused := g.Refusing.Conns(); len(refused) > 0 && g.Node.Problem() == "" {
			for _, c := range refused {
				c.Close() // its client comes back, and is served
			}
		}
	}
}

func accept(ctx context.Context, listener net.Listener, all *sync.WaitGroup, take func(context.Context, net.Conn)) {
	for {
		switch conn, err := listener.Accept(); {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // most likely out of file descriptors, which passes
			pause.For(ctx, pollInterval)
		default:
			all.Go(func() { take(ctx, conn) })
		}
	}
}

func (g *Gateway) takeRemoting(ctx context.Context, conn net.Conn) {
	resetAtClose(conn)
	purpose := replica.ForClient
	if _, vip := transport.Unmark(conn); vip {
		purpose = replica.ForVIP
	}
	g.take(ctx, purpose, conn, true)
}

func (g *Gateway) takeGRPC(ctx context.Context, conn net.Conn) {
	g.take(ctx, replica.ForGRPC, conn, true)
}

// resetAtClose has a connection end with a reset, even if the process is killed. Java 4.x
// then repeats its requests at once. After a plain end it waits for each to time out, 30 seconds for a pull.
func resetAtClose(conn net.Conn) {
	conn, _ = transport.Unmark(conn)
	if socket, ok := conn.(*net.TCPConn); ok {
		_ = socket.SetLinger(0) // fails only if closed
	}
}

// Take takes a connection that a follower has passed on. It is not passed on again.
func (g *Gateway) Take(ctx context.Context, purpose replica.Purpose, conn net.Conn) {
	if purpose == replica.ForVIP {
		conn = transport.VIPSocket{Conn: conn}
	}
	g.take(ctx, purpose, conn, false)
}

// admit reports whether this node leads, and has taken conn.
func (g *Gateway) admit(purpose replica.Purpose, conn net.Conn) bool {
	if purpose == replica.ForGRPC {
		return g.AdmitGRPC(conn)
	}
	server := g.Leading()
	return server != nil && server.Admit(conn) == nil
}

func (g *Gateway) take(ctx context.Context, purpose replica.Purpose, conn net.Conn, mayForward bool) {
	defer g.open.Add(-1)
	if g.open.Add(1) > int64(g.MaxConnections) || !g.Memory.Take(forwardCost) {
		conn.Close()
		return
	}
	defer g.Memory.Release(forwardCost)
	waiting, cancel := context.WithTimeout(ctx, leaderTimeout)
	defer cancel()
	for {
		if g.admit(purpose, conn) {
			return
		}
		if mayForward && g.Node.Problem() == "" {
			if leader, err := g.Node.Forward(waiting, purpose, clientOf(conn)); err == nil {
				g.forwarded.Store(conn, purpose)
				defer g.forwarded.Delete(conn)
				splice(ctx, conn, leader)
				return
			}
		}
		if !pause.For(waiting, pollInterval) {
			break
		}
	}
	// A gRPC client tries its next address only if this one does not answer.
	if !mayForward || purpose == replica.ForGRPC || g.Refusing.Admit(conn) != nil {
		conn.Close()
	}
}

func clientOf(conn net.Conn) netip.AddrPort { return conn.RemoteAddr().(*net.TCPAddr).AddrPort() }

// splice copies both ways until either side ends.
func splice(ctx context.Context, client, leader net.Conn) {
	end := func() {
		client.Close()
		leader.Close()
	}
	defer context.AfterFunc(ctx, end)()
	var up sync.WaitGroup
	up.Go(func() {
		if _, err := io.Copy(leader, client); err == nil {
			end()
		} else { // the other direction fails by itself, unless a client that does not read holds it up
			_ = client.SetWriteDeadline(time.Now().Add(leaderTimeout))
			_ = leader.SetReadDeadline(time.Now().Add(leaderTimeout))
		}
	})
	_, _ = io.Copy(client, leader)
	pause.For(ctx, pollInterval) // the reset discards what has not been sent yet
	end()
	up.Wait()
}
