// Package replica makes several stores one, with etcd's Raft. The store's log is
// Raft's log: a commit is an entry, written once on each node. A follower runs
// only the store. The leader also runs the broker proper, anew each time that it is elected.
//
// One goroutine, the driver, owns Raft, the log and the store's tail. Others
// reach it through Node.call, and read what it last published as a report.
package replica

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
	"github.com/tidemarkmq/tidemark/internal/pause"
)

// Options configure a Node. Only TLS and Keys may be nil.
type Options struct {
	Name            string
	Peers           map[string]string // addresses by name, this node's too
	Listener        net.Listener      // which the node takes over
	TLS             *tls.Config
	ElectionTimeout time.Duration
	Store           store.Options
	Broker, Version string // shown in the status
	GRPC            string // where gRPC clients reach this node, if that is known
	Logger          *slog.Logger

	// Lead starts the broker proper, and returns what stops it. ctx ends when the Leadership must.
	Lead func(ctx context.Context, r Leadership) (stop func(), err error)
	// Forwarded takes over a connection that a follower has passed on with Forward.
	Forwarded func(context.Context, Purpose, net.Conn)
	// Reload is what ReloadOthers has a node do.
	Reload func(context.Context) error
	// Keys gives the ids of the keys with which this node can open what is sealed.
	Keys func() []string
}

// Node is one of the nodes of a replicated broker. It holds what any goroutine may use.
type Node struct {
	Options
	id, run uint64 // of its data directory, and of this process

	ctx        context.Context // ends, with the cause, when the node stops
	stop       context.CancelCauseFunc
	driverDone chan struct{} // closed when the driver has ended
	workers    sync.WaitGroup
	accepting  sync.Once
	close      func() error
	closeStore func() error // the one that the driver had last, once the workers have ended

	inbox     chan inboundMessage
	calls     chan func(*driver)
	proposals chan *proposal

	report          atomic.Pointer[report]
	route           atomic.Pointer[route]
	reports         peerReports
	sending         chan struct{} // has room for one snapshot
	receiving       atomic.Pointer[transfer]
	snapshotRefusal atomic.Pointer[error] // why the last snapshot did not fit
}

var errStopped = errors.New("the node is stopping")

// New makes a node, which does nothing until Start.
func New(o Options) *Node {
	o.Store.Replica = true
	n := &Node{
		Options: o, run: newID(), sending: make(chan struct{}, 1),
		inbox: make(chan inboundMessage, 256), calls: make(chan func(*driver)), proposals: make(chan *proposal), driverDone: make(chan struct{}),
	}
	n.ctx, n.stop = context.WithCancelCause(context.Background())
	n.close = sync.OnceValue(n.shutDown)
	return n
}

// Start opens the store and looks for the other nodes. It fails if those that answer refuse
// this one. It waits for a leader only if the store is too damaged to open.
func (n *Node) Start(ctx context.Context) (err error) {
	d := &driver{Node: n, links: map[string]*link{}, warnings: map[string]*rate.Sometimes{}}
	if d.log, err = n.openLog(ctx); err == nil {
		err = d.begin(ctx)
	}
	if err != nil {
		n.stop(err)
		if n.workers.Wait(); d.log != nil {
			err = errors.Join(err, d.log.store.Close())
		}
		return err
	}
	n.closeStore = func() error { return d.log.store.Close() }
	n.workers.Go(d.drive)
	n.workers.Go(n.keepHealing)
	return nil
}

func newID() uint64 { return rand.Uint64N(1<<53-1) + 1 } // never raft.None, and exact in any reader of JSON

// Done is closed when the node stops, as it does by itself if it cannot go on. Close then says why.
func (n *Node) Done() <-chan struct{} { return n.ctx.Done() }

// Close hands leadership over, if the node has it, and closes the store.
func (n *Node) Close() error { return n.close() }

func (n *Node) shutDown() error {
	var handed <-chan error
	_ = n.call(n.ctx, func(d *driver) error {
		d.stopping = true
		if d.leads() {
			handed = d.handOver(d.successor())
		}
		return nil
	})
	if handed != nil {
		select {
		case <-handed: // if nobody took over, the others elect a leader as after a crash
		case <-n.ctx.Done():
		}
	}
	n.stop(errStopped)
	n.workers.Wait()
	err := context.Cause(n.ctx)
	if errors.Is(err, errStopped) {
		err = nil
	}
	if closing := n.closeStore(); err == nil {
		err = closing
	}
	return err
}

// call runs f on the driver's goroutine, at a moment when Raft has nothing ready.
func (n *Node) call(ctx context.Context, f func(*driver) error) error {
	result := make(chan error, 1)
	select {
	case n.calls <- func(d *driver) { result <- f(d) }:
	case <-ctx.Done():
		return ctx.Err()
	case <-n.ctx.Done():
		return errStopped
	}
	select {
	case err := <-result:
		return err
	case <-n.driverDone:
		return errStopped
	}
}

// await polls until done, for some election timeouts at most.
func (n *Node) await(ctx context.Context, timeouts int, done func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(timeouts)*n.ElectionTimeout)
	defer cancel()
	for !done() {
		if !pause.For(ctx, 10*time.Millisecond) {
			return false
		}
	}
	return true
}
