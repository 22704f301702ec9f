package node

import (
	"context"
	"net"
)

// handedListener is a listener for connections that were accepted elsewhere.
type handedListener struct {
	addr   net.Addr
	conns  chan net.Conn
	closed context.Context
	close  context.CancelFunc
}

func newHandedListener(addr net.Addr) *handedListener {
	l := &handedListener{addr: addr, conns: make(chan net.Conn)}
	l.closed, l.close = context.WithCancel(context.Background())
	return l
}

func (l *handedListener) hand(ctx context.Context, conn net.Conn) {
	select {
	case l.conns <- conn:
	case <-ctx.Done():
		conn.Close()
	}
}

func (l *handedListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed.Done():
		return nil, net.ErrClosed
	}
}

func (l *handedListener) Addr() net.Addr { return l.addr }

func (l *handedListener) Close() error {
	l.close()
	return nil
}
