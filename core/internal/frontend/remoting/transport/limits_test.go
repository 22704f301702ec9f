package transport

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemarkmq/tidemark/internal/remoting"
)

// piped is a server in a bubble, whose connections are pipes: time is simulated, and no socket holds anything.
type piped struct {
	*Server
	t *testing.T
}

func inBubble(t *testing.T, options Options, handle Handler, play func(*testing.T, piped)) {
	synctest.Test(t, func(t *testing.T) {
		s := NewServer(func(*Conn) Handler { return handle }, options)
		t.Cleanup(func() { _ = s.Shutdown(t.Context()) }) // which has ended, so this forces
		play(t, piped{s, t})
	})
}

func (s piped) dial() net.Conn {
	ours, theirs := net.Pipe()
	if err := s.Admit(theirs); err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { ours.Close() })
	return ours
}

// lasts says how long it takes for a connection to be closed, after it has sent input.
func lasts(socket net.Conn, input []byte) time.Duration {
	began := time.Now()
	go func() { _, _ = socket.Write(input) }() // which fails if it is closed first
	_, _ = io.Copy(io.Discard, socket)
	return time.Since(began)
}

// Limit: A frame, header included
func TestFrameLimit(t *testing.T) {
	inBubble(t, Options{}, func(r *Request) { r.Reply(remoting.Success, nil) }, func(t *testing.T, s piped) {
		body, socket := make([]byte, 16<<20-len(request(1, nil))+1), s.dial()
		if _, err := socket.Write(request(1, body[1:])); err != nil {
			t.Fatal(err)
		}
		if _, err := remoting.NewStream(socket, 64).Next(); err != nil {
			t.Fatal(err)
		}
		if took := lasts(socket, request(1, body)[:8]); took > 0 {
			t.Errorf("one byte more was waited for, for %v", took)
		}
	})
}

// Limit: Silence on a connection
// Limit: A TLS handshake
func TestTimeLimits(t *testing.T) {
	options := Options{TLS: func() (*tls.Config, bool) { return new(tls.Config), false }}
	inBubble(t, options, echo, func(t *testing.T, s piped) {
		if took := lasts(s.dial(), request(1, nil)); took < 120*time.Second || took > 124*time.Second {
			t.Errorf("a silent connection lasted %v", took)
		}
		if took := lasts(s.dial(), []byte{tlsHandshake}); took != 10*time.Second {
			t.Errorf("a handshake lasted %v", took)
		}
	})
}

// Limit: Unanswered requests on one connection
func TestUnansweredLimit(t *testing.T) {
	for size, want := range map[int]int{200: 4096, 128 << 10: 256} {
		owed := make(chan Pending, 2*want)
		inBubble(t, Options{}, func(r *Request) { owed <- r.Later() }, func(t *testing.T, s piped) {
			socket, frame := s.dial(), request(1, make([]byte, size-len(request(1, nil))+4))
			go func() { _, _ = io.Copy(io.Discard, socket) }()
			go func() {
				for range want + 1 {
					_, _ = socket.Write(frame)
				}
			}()
			for range 2 {
				if synctest.Wait(); len(owed) != want {
					t.Fatalf("%d requests of %d bytes wait", len(owed), size)
				}
				(<-owed).Reply(remoting.Success, nil)
			}
		})
	}
}

// Limit: Slow requests under way, such as look-ups
func TestSlowLimit(t *testing.T) {
	inBubble(t, Options{}, echo, func(t *testing.T, s piped) {
		for range 4096/256 + 1 {
			s.dial()
		}
		for range 2 {
			done := make(chan struct{})
			for i, conn := range s.Conns() {
				taken := 0
				for !errors.Is(conn.Go(func() { <-done }), ErrBusy) {
					taken++
				}
				if taken != min(256, 4096-256*i) {
					t.Errorf("connection %d has %d", i, taken)
				}
			}
			close(done)
			synctest.Wait()
		}
	})
}

// Limit: Answers that are being delayed
func TestDelayLimit(t *testing.T) {
	const size = 16 << 10
	padding := remoting.String("padding", strings.Repeat("x", size-100))
	delay := func(r *Request) { r.Later().At(time.Now().Add(time.Minute)).Reply(remoting.Success, nil, padding) }
	inBubble(t, Options{}, delay, func(t *testing.T, s piped) {
		for i := range 64/4 + 1 {
			socket := s.dial()
			go func() { _, _ = io.Copy(io.Discard, socket) }()
			for range 4<<20/size + 10 {
				_, _ = socket.Write(request(1, nil))
			}
			synctest.Wait()
			if kept, most := s.delayed.Load(), int64(min(i+1, 16))<<22; kept > most || kept < most-int64(i+1)*size {
				t.Fatalf("%d connections have %d bytes delayed", i+1, kept)
			}
		}
	})
}

// Limit: Replies that one client has not read
func TestUnreadLimit(t *testing.T) {
	inBubble(t, Options{}, echo, func(t *testing.T, s piped) {
		socket, body := s.dial(), make([]byte, 256<<10)
		oneway := remoting.AppendFrame(nil, remoting.Header{Flag: remoting.FlagOneway}, nil)
		isRead := func() bool {
			_ = socket.SetWriteDeadline(time.Now().Add(time.Millisecond)) // fails only if closed, as the write will
			_, err := socket.Write(oneway)
			return err == nil
		}
		conn, unread, paused := s.Conns()[0], 0, 0
		for synctest.Wait(); conn.Send(1, body) == nil; synctest.Wait() {
			// A read that is already under way takes one more request.
			unread += len(body)
			for range 2 {
				if paused == 0 && !isRead() {
					paused = unread
				}
			}
		}
		if paused != 4<<20 || unread < 64<<20-len(body) || unread > 64<<20 {
			t.Errorf("it paused with %d bytes unread, and closed with %d", paused, unread)
		}
	})
}
