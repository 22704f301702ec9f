package harness

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// LinkState is what a Link does with its connections.
type LinkState int

// The states of a Link.
const (
	Open    LinkState = iota
	Stalled           // connections stay and carry nothing, as when packets are lost; what was sent arrives once it opens
	Severed           // connections are closed, new ones too
)

// Link is a TCP proxy that a test can break, or delay.
type Link struct {
	Address string // host:port

	listener net.Listener
	running  sync.WaitGroup
	delay    atomic.Pointer[time.Duration]

	mu      sync.Mutex
	changed sync.Cond
	state   LinkState
	conns   map[net.Conn]bool
}

// NewLink returns an open link to target.
func NewLink(target string) (*Link, error) {
	listener, err := net.Listen("tcp", loopback(0))
	if err != nil {
		return nil, err
	}
	l := &Link{Address: listener.Addr().String(), listener: listener, conns: map[net.Conn]bool{}}
	l.changed.L = &l.mu
	l.running.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			l.running.Go(func() { l.carry(near, target) })
		}
	})
	return l, nil
}

// Set changes the link's state.
func (l *Link) Set(state LinkState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state = state; state == Severed {
		for conn := range l.conns {
			conn.Close()
		}
		clear(l.conns)
	}
	l.changed.Broadcast()
}

// Close ends the link and its connections.
func (l *Link) Close() {
	l.listener.Close()
	l.Set(Severed)
	l.running.Wait()
}

func (l *Link) carry(near net.Conn, target string) {
	defer l.drop(near)
	if !l.adopt(near) || !l.passes(near) {
		return
	}
	far, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer l.drop(far)
	if l.adopt(far) {
		l.running.Go(func() { l.pump(far, near) })
		l.pump(near, far)
	}
}

// pump holds back the end of a connection, too, while the link is stalled.
func (l *Link) pump(from, to net.Conn) {
	defer l.drop(to)
	var out io.Writer = to
	if l.delay.Load() != nil {
		line := l.newDelayLine(to)
		defer line.finish()
		out = line
	}
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		if !l.passes(from) || err != nil {
			return
		}
		if _, err := out.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func (l *Link) adopt(conn net.Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.conns[conn] = true
	return l.state != Severed
}

func (l *Link) drop(conn net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	conn.Close()
	delete(l.conns, conn)
}

// passes waits out a stall, and reports whether conn has outlived it.
func (l *Link) passes(conn net.Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.state == Stalled && l.conns[conn] {
		l.changed.Wait()
	}
	return l.conns[conn]
}
