package transport

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/base/memory"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

const (
	// tlsHandshake begins a TLS connection. No frame can: it would be far over the limit.
	tlsHandshake     = 0x16
	handshakeTimeout = 10 * time.Second
)

// greet looks at a connection's first input, and goes over to TLS if that is what it is.
func (c *Conn) greet() error {
	c.greeted = true
	if c.server.options.TLS == nil {
		return nil
	}
	config, required := c.server.options.TLS()
	first := c.in.buffer.B[:c.in.end]
	if config == nil || first[0] != tlsHandshake {
		c.mustUseTLS = required
		return nil
	}
	if !c.memory.Connection.Take(tlsCost) {
		return memory.ErrConnections
	}
	secure := tls.Server(replayed{c.socket, io.MultiReader(bytes.NewReader(bytes.Clone(first)), c.socket)}, config)
	c.in.release()
	_ = c.socket.SetDeadline(time.Now().Add(handshakeTimeout)) // fails only if closed, as the handshake will
	if err := secure.Handshake(); err != nil {
		return fmt.Errorf("TLS handshake: %w", err)
	}
	c.stream = secure // nothing writes before the first request
	return c.socket.SetDeadline(time.Time{})
}

func refusePlain(r *Request) {
	r.Fail(remoting.NoPermission, "this broker takes only TLS connections")
}

// replayed is a socket that gives its first input again.
type replayed struct {
	net.Conn
	input io.Reader
}

func (r replayed) Read(b []byte) (int, error) { return r.input.Read(b) }
