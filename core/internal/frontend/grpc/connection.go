package grpc

import (
	"crypto/tls"
	"errors"
	"io"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"

	"google.golang.org/grpc/credentials"

	"github.com/tidemarkmq/tidemark/core/internal/base/memory"
)

// tlsHandshake begins a TLS connection. Plain HTTP/2 begins with "PRI".
const tlsHandshake = 0x16

var errTooManyConnections = errors.New("the limit on connections is reached")

// connection is a client's socket. Each call finds it as its peer's AuthInfo.
type connection struct {
	net.Conn
	server     *Server
	addr       netip.AddrPort
	peeked     []byte // read, but not yet passed on
	mustUseTLS bool   // and does not

	memory       *memory.Tab
	unsent       atomic.Int64 // bytes of the requests that have memory reserved, and are being read
	unwritten    atomic.Int64 // bytes of replies
	delayed      atomic.Int64 // sends
	used, closed atomic.Bool
	last         atomic.Pointer[client] // who called last; most connections have only one client
	clients      int                    // that began on it; guarded by the server's mu
}

// AuthType implements credentials.AuthInfo.
func (c *connection) AuthType() string { return "tidemark" }

func (c *connection) Read(b []byte) (int, error) {
	if len(c.peeked) == 0 {
		n, err := c.Conn.Read(b)
		c.memory.Requests.Moved(n)
		return n, err
	}
	n := copy(b, c.peeked)
	c.peeked = c.peeked[n:]
	return n, nil
}

func (c *connection) Write(b []byte) (int, error) {
	n, err := c.Conn.Write(b)
	c.memory.Replies.Moved(n)
	return n, err
}

func (c *connection) Close() error {
	if !c.closed.Swap(true) { // the server's sweep does the rest
		c.server.abandoned.Add(c.unwritten.Load())
	}
	c.server.mu.Lock()
	delete(c.server.connections, c)
	c.server.mu.Unlock()
	c.memory.Close()
	return c.Conn.Close()
}

// greeter takes plain and TLS connections on one port, since the SDKs' defaults differ.
type greeter struct {
	credentials.TransportCredentials // nil: a server calls none of the other methods
	server                           *Server
}

func (g greeter) Info() credentials.ProtocolInfo { return credentials.ProtocolInfo{} }

func (g greeter) ServerHandshake(socket net.Conn) (net.Conn, credentials.AuthInfo, error) {
	c, err := g.server.connect(socket)
	if err != nil {
		return nil, nil, err
	}
	stream, err := c.greet()
	if err != nil {
		c.Close()
	}
	return stream, c, err
}

// greet looks at the first byte, and goes over to TLS if that is what it is.
func (c *connection) greet() (net.Conn, error) {
	first := make([]byte, 1)
	if _, err := io.ReadFull(c.Conn, first); err != nil {
		return nil, err
	}
	c.peeked = first
	config, required := c.server.options.TLS()
	if config == nil || first[0] != tlsHandshake {
		c.mustUseTLS = required
		return c, nil
	}
	if !c.memory.Connection.Take(tlsCost) {
		return nil, c.server.noRoom(memory.ErrConnections)
	}
	config = config.Clone()
	config.NextProtos = []string{"h2"}
	secure := tls.Server(c, config)
	return secure, secure.Handshake()
}

func (s *Server) connect(socket net.Conn) (*connection, error) {
	addr := socket.RemoteAddr().(*net.TCPAddr).AddrPort()
	c := &connection{Conn: socket, server: s, addr: netip.AddrPortFrom(addr.Addr().Unmap(), addr.Port())}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.stopped:
		return nil, errStopping
	case len(s.connections) >= s.options.Config.MaxConnections:
		return nil, errTooManyConnections
	}
	var err error
	if c.memory, err = s.options.Memory.Open(connectionCost, waitingAllowance); err != nil {
		return nil, s.noRoom(err)
	}
	s.connections[c] = struct{}{}
	return c, nil
}

func (s *Server) noRoom(cause error) error {
	s.refusedLog.Do(func() { s.Logger.Warn("cannot accept a gRPC connection", "cause", cause) })
	return cause
}

func (s *Server) closeConnections(which func(*connection) bool) {
	s.mu.RLock()
	all := slices.Collect(maps.Keys(s.connections))
	s.mu.RUnlock()
	for _, c := range all {
		if which(c) {
			c.Close()
		}
	}
}
