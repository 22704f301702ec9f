//go:build long

package transport

import (
	"bytes"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/tidemarkmq/tidemark/internal/remoting"
)

// Limit: Open connections
func TestAtFullSizeConnections(t *testing.T) {
	inBubble(t, Options{}, echo, func(t *testing.T, s piped) {
		var last net.Conn
		for range 50_000 {
			last = s.dial()
		}
		if _, more := net.Pipe(); s.Admit(more) == nil {
			t.Error("it took one more")
		}
		last.Close()
		synctest.Wait()
		s.dial()
	})
}

// Limit: Pulls that wait for messages on one connection
func TestAtFullSizeHeldRequests(t *testing.T) {
	var held atomic.Int64
	inBubble(t, Options{}, func(r *Request) {
		if _, ok := r.Hold(); ok {
			held.Add(1)
		} else {
			r.Fail(remoting.FlowControl, "")
		}
	}, func(t *testing.T, s piped) {
		socket := s.dial()
		go func() { _, _ = socket.Write(bytes.Repeat(request(1, nil), 65_536+1)) }()
		if _, err := remoting.NewStream(socket, 256).Next(); err != nil || held.Load() != 65_536 {
			t.Errorf("the first answer came with %d held: %v", held.Load(), err)
		}
	})
}
