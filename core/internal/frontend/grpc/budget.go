package grpc

import (
	"context"
	"runtime"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/tidemarkmq/tidemark/internal/pause"
)

// What is charged to the budget for memory.
const (
	// connectionCost is a connection's goroutines, its buffers and its allowances. tlsCost is what TLS adds.
	connectionCost = 64<<10 + waitingAllowance
	tlsCost        = 64 << 10
	clientCost     = 8 << 10
	callCost       = 24 << 10
	// waitingAllowance is enough for a telemetry stream and one other call.
	waitingAllowance = 2*callCost + 8<<10
)

const (
	// drainPace is how often a call looks whether replies have been read.
	drainPace = 20 * time.Millisecond
	// After drainLimit, those who do not read have been disconnected, so the pool is full of messages that wait to be unpacked.
	drainLimit = 6 * time.Second
)

// maxAbandoned is how many bytes of closed connections' replies may wait for the collector's own pace.
const maxAbandoned = 32 << 20

var errNoMemory = status.Error(codes.ResourceExhausted, "the broker has no memory for another call that waits; see memory.budget")

// beginCall must be followed by endCall, unless it fails.
func (c *connection) beginCall(ctx context.Context) error {
	if !c.memory.Waiting.Take(callCost) {
		return errNoMemory
	}
	err := c.awaitDrain(ctx)
	if err != nil {
		c.endCall()
	}
	return err
}

func (c *connection) endCall() { c.memory.Waiting.Release(callCost) }

// awaitDrain waits while the pool is overdrawn and c has replies unread. They are soon read, or c is closed.
func (c *connection) awaitDrain(ctx context.Context) error {
	for c.unwritten.Load() > 0 && c.memory.Replies.Overdrawn() {
		if !pause.For(ctx, drainPace) {
			return status.FromContextError(ctx.Err()).Err()
		}
	}
	return nil
}

// beginUnpacking waits for a turn to unpack a large body, which the caller ends by releasing s.unpacking.
func (s *Server) beginUnpacking(ctx context.Context) error {
	if err := s.unpacking.Acquire(ctx, 1); err != nil {
		return status.FromContextError(err).Err()
	}
	for range drainLimit / drainPace {
		if !s.options.Memory.Replies.Overdrawn() || !pause.For(ctx, drainPace) {
			break
		}
	}
	return nil
}

// encode gives a reply in a buffer that is charged to c until gRPC has written it, which may be long after its call has ended.
func (c *connection) encode(reply any) (mem.Buffer, error) {
	if encoded, ok := reply.(mem.Buffer); ok {
		return encoded, nil
	}
	message, pool := reply.(proto.Message), (*replyBuffers)(c)
	b := pool.Get(proto.Size(message))
	if _, err := (proto.MarshalOptions{UseCachedSize: true}).MarshalAppend((*b)[:0], message); err != nil {
		pool.Put(b)
		return nil, status.Errorf(codes.Internal, "the reply cannot be encoded: %v", err)
	}
	return mem.NewBuffer(b, pool), nil
}

// replyBuffers is a mem.BufferPool that counts.
type replyBuffers connection

func (c *replyBuffers) Get(size int) *[]byte {
	b := newBuffer(size)
	*b = (*b)[:size]
	c.unwritten.Add(int64(size))
	c.memory.Replies.Add(cap(*b))
	return b
}

func (c *replyBuffers) Put(b *[]byte) {
	c.unwritten.Add(-int64(len(*b)))
	c.memory.Replies.Release(cap(*b))
	freeBuffer(b)
}

// evict disconnects those who keep memory from others. It runs at each memory.LookInterval.
func (s *Server) evict() {
	s.collectAbandoned()
	if budget := s.options.Memory; budget.Requests.Used() == 0 && budget.Replies.Used() == 0 {
		return
	}
	s.closeConnections(func(c *connection) bool {
		var cause string
		switch {
		case c.memory.Replies.Stalls(c.unwritten.Load()):
			cause = "it does not read its replies, and others wait for the memory"
		case c.memory.Requests.Stalls(c.unsent.Load()):
			cause = "it is slow to finish a large request, and others wait for the memory"
		default:
			return false
		}
		s.Logger.Warn("closing a connection", "client", c.addr, "cause", cause)
		return true
	})
}

// collectAbandoned frees the replies that closed connections had not written. gRPC never gives those buffers back,
// and others have been promised their room, so they would pile up until the heap had doubled.
func (s *Server) collectAbandoned() {
	if s.abandoned.Load() > maxAbandoned {
		s.abandoned.Store(0)
		go runtime.GC()
	}
}
