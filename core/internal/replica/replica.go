// Package replica makes several stores one, with etcd's Raft. The store's log is
// Raft's log: a commit is an entry, written once on each node. A follower runs
// only the store. The leader also runs the broker proper, for one reign at a time.
//
// One goroutine, in drive.go, owns Raft, the log and the store's tail. Others
// reach it through call, and read what it last published as a report.
package replica

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3"

	"github.com/tidemarkmq/tidemark/core/internal/store"
	"github.com/tidemarkmq/tidemark/internal/pause"
)

// Options configure a Node. Only TLS may be nil.
type Options struct {
	Name            string
	Peers           map[string]string // addresses by name, this node's too
	Listener        net.Listener      // which the node takes over
	TLS             *tls.Config
	ElectionTimeout time.Duration
	Store           store.Options
	Broker, Version string // shown in the status
	Logger          *slog.Logger

	// Lead starts the broker proper, and returns what stops it. ctx ends when the reign must.
	Lead func(ctx context.Context, r Reign) (stop func(), err error)
	// Forwarded takes over a connection that a follower has passed on with Forward.
	Forwarded func(context.Context, Port, net.Conn)
	// Reload is what ReloadOthers has a node do.
	Reload func(context.Context) error
}

// Node is one of the nodes of a replicated broker.
type Node struct {
	Options
	id, run uint64 // of its data directory, and of this process

	ctx     context.Context // ends, with the cause, when the node stops
	stop    context.CancelCauseFunc
	driven  chan struct{} // closed when the driver has ended
	workers sync.WaitGroup
	close   func() error

	inbox     chan letter
	calls     chan func()
	proposals chan *proposal

	report    atomic.Pointer[report]
	route     atomic.Pointer[route]
	heard     hearsay
	sending   chan struct{} // has room for one snapshot
	receiving atomic.Pointer[transfer]
	refused   atomic.Pointer[error] // why the last snapshot did not fit

	// Only the driver uses these.
	log        *raftLog
	raft       *raft.RawNode // nil until the node has joined
	links      map[string]*link
	reign      *reign
	questions  uint64 // how often a majority has been asked whether this node leads
	unagreed   int    // ticks for which this leader has had an entry waiting, and none agreed
	handing    *handOver
	doubt      *doubt
	distrusted []uint64 // learners
	fenceIn    uint64   // a term in which a node in doubt voted for this one
	damage     error    // found while reading for another node
	unseated   int      // ticks since it learned that it has been removed
	retiring   bool     // it will not lead again
	tended     uint64   // what had been applied when learners were last looked at
	said       map[string]time.Time
}

var errStopped = errors.New("the node is stopping")

// New makes a node, which does nothing until Start.
func New(o Options) *Node {
	o.Store.Replica = true
	n := &Node{
		Options: o, run: newID(), links: map[string]*link{}, said: map[string]time.Time{}, sending: make(chan struct{}, 1),
		inbox: make(chan letter, 256), calls: make(chan func()), proposals: make(chan *proposal), driven: make(chan struct{}),
	}
	n.ctx, n.stop = context.WithCancelCause(context.Background())
	n.close = sync.OnceValue(n.shutDown)
	return n
}

// Start opens the store and looks for the other nodes. It fails if those that answer refuse this one, and does not wait for a leader.
func (n *Node) Start(ctx context.Context) error {
	st, err := store.Open(n.Store)
	if err != nil {
		return err
	}
	if err := n.begin(ctx, st); err != nil {
		n.stop(err)
		n.workers.Wait()
		return errors.Join(err, st.Close())
	}
	n.workers.Go(n.drive)
	return nil
}

func (n *Node) begin(ctx context.Context, st *store.Store) (err error) {
	if n.log, err = loadLog(st, n.Logger); err != nil {
		return fmt.Errorf("data directory %s: %w", n.Store.Dir, err)
	}
	if err := n.identify(); err != nil {
		return err
	}
	n.publish()
	context.AfterFunc(n.ctx, func() { n.Listener.Close() })
	n.workers.Go(n.accept)
	if err := n.survey(ctx); err != nil {
		return err
	}
	if err := n.examine(); err != nil {
		return err
	}
	if n.raft == nil && n.log.Set != "" {
		return n.startRaft()
	}
	return nil
}

func newID() uint64 { return rand.Uint64N(1<<53-1) + 1 } // never raft.None, and exact in any reader of JSON

// Done is closed when the node stops, as it does by itself if it cannot go on. Close then says why.
func (n *Node) Done() <-chan struct{} { return n.ctx.Done() }

// Close hands leadership over, if the node has it, and closes the store.
func (n *Node) Close() error { return n.close() }

func (n *Node) shutDown() error {
	var handed <-chan error
	_ = n.call(n.ctx, func() error {
		n.retiring = true
		if n.leads() {
			handed = n.handOver(n.successor())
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
	if closing := n.log.store.Close(); err == nil {
		err = closing
	}
	return err
}

// call runs f on the driver's goroutine, at a moment when Raft has nothing ready.
func (n *Node) call(ctx context.Context, f func() error) error {
	result := make(chan error, 1)
	select {
	case n.calls <- func() { result <- f() }:
	case <-ctx.Done():
		return ctx.Err()
	case <-n.ctx.Done():
		return errStopped
	}
	select {
	case err := <-result:
		return err
	case <-n.driven:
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

// warn logs a lasting condition, but not more than once a minute. Only the driver calls it.
func (n *Node) warn(text string, attrs ...any) {
	if time.Since(n.said[text]) > time.Minute {
		n.said[text] = time.Now()
		n.Logger.Warn(text, attrs...)
	}
}
