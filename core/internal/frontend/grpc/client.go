package grpc

import (
	"context"
	"errors"
	"net/netip"
	"sync"
	"sync/atomic"

	pb "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"

	"github.com/tidemarkmq/tidemark/core/internal/broker"
	"github.com/tidemarkmq/tidemark/internal/message"
)

// client is one producer or consumer object of an SDK. It implements broker.Link: whoever holds mu is "the connection's goroutine".
type client struct {
	clientKey
	server   *Server
	first    *connection
	language string
	session  *broker.Session
	ctx      context.Context // ends when it closes
	cancel   context.CancelFunc
	called   atomic.Bool   // since the last sweep
	lite     atomic.Bool   // it consumes lite topics
	helper   chan struct{} // a call that waits takes from this the job of running what was posted

	mu                  sync.Mutex
	closed              bool
	onStop, onClose     []func()
	connections         []*connection // that it has used, and that were open at the last sweep
	silent, unconnected int           // for how many sweeps
	producer            bool
	consumer

	checks checks

	posts struct {
		sync.Mutex
		tasks   []func()
		running bool // somebody has the job of running them
	}
}

// locked runs work as the session's goroutine, unless the client has closed.
func (c *client) locked(work func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return errClosed
	}
	return work()
}

var errClosed = refuse(pb.Code_HA_NOT_AVAILABLE, "the client has terminated, or was silent for too long; call again")

// Post implements consume.Link.
func (c *client) Post(task func()) bool {
	c.posts.Lock()
	defer c.posts.Unlock()
	if c.ctx.Err() != nil {
		return false
	}
	if c.posts.tasks = append(c.posts.tasks, task); !c.posts.running {
		c.posts.running = true
		c.findRunner()
	}
	return true
}

func (c *client) findRunner() {
	select {
	case c.helper <- struct{}{}:
	default:
		go c.runPosted()
	}
}

// runPosted leaves what is posted meanwhile to another, since the call that helps out has its own answer to send.
func (c *client) runPosted() {
	c.posts.Lock()
	tasks := c.posts.tasks
	c.posts.tasks = nil
	c.posts.Unlock()
	for _, task := range tasks {
		c.run(task)
	}
	c.posts.Lock()
	defer c.posts.Unlock()
	if c.posts.running = len(c.posts.tasks) > 0; c.posts.running {
		c.findRunner()
	}
}

func (c *client) run(task func()) {
	defer c.server.survive(new(error))
	_ = c.locked(func() error { task(); return nil }) // a closed client's tasks are dropped
}

// await waits for the outcome of a call, unless the call, the client or the server ends first.
func (c *client) await(ctx context.Context, done <-chan error) error {
	for {
		select {
		case err := <-done:
			return err
		case <-c.helper:
			c.runPosted()
		case <-ctx.Done():
			return ctx.Err()
		case <-c.ctx.Done():
			return errClosed
		case <-c.server.stopping:
			return errStopping
		}
	}
}

func (c *client) stop() {
	c.run(func() {
		for _, hook := range c.onStop {
			hook()
		}
	})
}

// close ends the session. If the client calls again, it gets a new one.
func (c *client) close() {
	c.run(func() {
		c.closed = true
		c.server.forget(c)
		c.cancel()
		for _, hook := range c.onClose {
			hook()
		}
	})
}

func (c *client) RemoteAddr() netip.AddrPort { return c.first.addr }
func (c *client) Context() context.Context   { return c.ctx }
func (c *client) OnStop(hook func())         { c.onStop = append(c.onStop, hook) }
func (c *client) OnClose(hook func())        { c.onClose = append(c.onClose, hook) }

// IsSecond is false: a client is one session, whatever its connections.
func (c *client) IsSecond() bool { return false }

// Rebalance does nothing: these clients do not share out queues.
func (c *client) Rebalance(string) {}

func (c *client) PushReply(context.Context, string, *message.Message) error {
	return errors.New("gRPC has no replies")
}
