// Package grpc serves RocketMQ 5's gRPC protocol. It decodes requests, verifies signatures, has package broker
// act on them, and encodes the results. Failures travel in each reply's Status, as the SDKs expect.
//
// A client is one producer or consumer object of an SDK, and outlasts its connections. It is one broker.Session.
// Each call runs on the goroutine that gRPC gives it, and holds its client's lock while it uses the session.
package grpc

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	pb "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"github.com/tidemarkmq/tidemark/core/internal/base/memory"
	"github.com/tidemarkmq/tidemark/core/internal/broker"
	"github.com/tidemarkmq/tidemark/internal/config"
)

// Limits of one connection.
const (
	maxStreams = 1024 // a client holds further calls back by itself
	maxHeaders = 16 << 10
	// Fixed windows spare each burst of requests the ping with which gRPC would size them.
	streamWindow     = 64 << 10
	connectionWindow = 4 << 20

	handshakeTimeout = 10 * time.Second
	// A connection that has been silent for pingAfter is pinged, and closed if it stays silent for as long again.
	pingAfter = 30 * time.Second
	// minPingInterval is well below that of any SDK. They ping with no call open, too.
	minPingInterval = 5 * time.Second
)

// workers is how many goroutines are kept for calls, so that a call seldom has to grow a new stack.
const workers = 256

var errStopping = refuse(pb.Code_HA_NOT_AVAILABLE, "the broker is stopping")

// Options configure a Server.
type Options struct {
	Config *config.Config
	Memory *memory.Budget // nil for one of its own, of the default size
	// TLS is asked for each connection. With a configuration the client may use TLS; with required it must.
	TLS func() (config *tls.Config, required bool)
}

// Server serves any number of listeners.
type Server struct {
	pb.UnimplementedMessagingServiceServer
	*broker.Broker
	options     Options
	storeHost   string
	grpc        *grpc.Server
	stopping    chan struct{}
	codec       codec
	unpacking   *semaphore.Weighted
	abandoned   atomic.Int64 // see collectAbandoned
	withheldLog rate.Sometimes
	refusedLog  rate.Sometimes
	others      others
	announced   announcements
	running     sync.WaitGroup

	mu          sync.RWMutex // taken after a client's locks
	stopped     bool
	connections map[*connection]struct{}
	clients     map[clientKey]*client
	known       int // those that are no guests
}

// NewServer returns a server for b. The caller must call Shutdown.
func NewServer(b *broker.Broker, options Options) *Server {
	options.Memory = cmp.Or(options.Memory, memory.New(config.DefaultBudget))
	s := &Server{
		Broker: b, options: options, storeHost: b.StoreHost.String(), stopping: make(chan struct{}),
		withheldLog: rate.Sometimes{Interval: time.Second}, refusedLog: rate.Sometimes{Interval: 10 * time.Second},
		codec: newCodec(), unpacking: semaphore.NewWeighted(maxUnpacking),
		connections: map[*connection]struct{}{}, clients: map[clientKey]*client{},
	}
	s.grpc = grpc.NewServer(
		grpc.Creds(greeter{server: s}), grpc.ConnectionTimeout(handshakeTimeout),
		grpc.MaxConcurrentStreams(maxStreams), grpc.MaxHeaderListSize(maxHeaders),
		grpc.StaticStreamWindowSize(streamWindow), grpc.StaticConnWindowSize(connectionWindow),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingAfter, Timeout: pingAfter}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: minPingInterval, PermitWithoutStream: true}),
		grpc.NumStreamWorkers(workers), grpc.WaitForHandlers(true), grpc.ForceServerCodecV2(s.codec), grpc.UnaryInterceptor(s.relay),
	)
	s.grpc.RegisterService(s.service(), s)
	s.running.Go(s.sweep)
	return s
}

func (s *Server) maxBody() int { return int(s.options.Config.Messages.MaxBody) }

func (s *Server) largestSend() int { return s.maxBody() + maxRequest }

// Serve takes over a listener, and returns at once.
func (s *Server) Serve(listener net.Listener) {
	s.running.Go(func() {
		if err := s.grpc.Serve(listener); err != nil && !errors.Is(err, grpc.ErrServerStopped) && !errors.Is(err, net.ErrClosed) {
			s.Logger.Error("the gRPC port is no longer served", "address", listener.Addr(), "error", err)
		}
	})
}

// Admit serves a connection that was accepted elsewhere. Its RemoteAddr must be the client's, as
// a *net.TCPAddr. With an error, the connection is still the caller's.
func (s *Server) Admit(socket net.Conn) error {
	l := &oneSocket{socket: socket}
	if _ = s.grpc.Serve(l); !l.taken { // which returns as soon as the listener has no more
		return errStopping
	}
	return nil
}

// oneSocket is a listener that gives one connection.
type oneSocket struct {
	socket net.Conn
	taken  bool
}

func (l *oneSocket) Accept() (net.Conn, error) {
	if l.taken {
		return nil, net.ErrClosed
	}
	l.taken = true
	return l.socket, nil
}

func (l *oneSocket) Addr() net.Addr { return l.socket.LocalAddr() }
func (l *oneSocket) Close() error   { return nil }

// Shutdown answers held receives, ends the telemetry streams, waits for the other calls, and closes every connection.
// If ctx ends first it closes them as they are, and returns ctx's error. Either way no call is running when it returns.
func (s *Server) Shutdown(ctx context.Context) (err error) {
	s.mu.Lock()
	if !s.stopped {
		s.stopped = true
		close(s.stopping)
	}
	s.mu.Unlock()
	for _, c := range s.allClients() {
		c.stop()
	}
	s.closeConnections(func(c *connection) bool { return !c.used.Load() }) // gRPC would wait for their handshakes
	cutOff := context.AfterFunc(ctx, func() { s.closeConnections(func(*connection) bool { return true }) })
	if s.grpc.GracefulStop(); !cutOff() {
		err = ctx.Err()
	}
	for _, c := range s.allClients() {
		c.close()
	}
	s.running.Wait()
	s.others.close()
	return err
}
