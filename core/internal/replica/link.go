package replica

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/tidemarkmq/tidemark/core/internal/replica/peer"
	"github.com/tidemarkmq/tidemark/internal/pause"
)

// link is this node's connection to another. Raft's messages go out on it, and
// both nodes' reports go back and forth, which also shows that it is alive.
type link struct {
	name, address string
	queue         chan *pb.Message // Raft's limits on what is in flight bound its bytes
	up            atomic.Bool
	close         context.CancelFunc
}

// post reports whether m is on its way.
func (l *link) post(m *pb.Message) bool {
	if !l.up.Load() {
		return false
	}
	select {
	case l.queue <- m:
		return true
	default:
		return false
	}
}

// addresses says where this node dials each node. Its own file counts first, unless an operator has given an address since.
func (n *Node) addresses() map[string]string {
	all := maps.Clone(n.Peers)
	for _, s := range n.log.Roster.Seats {
		if s.Given || all[s.Name] == "" {
			all[s.Name] = s.Address
		}
	}
	return all
}

// connect keeps a link to every other node. One that has been removed keeps its link while it is in the file.
func (n *Node) connect() {
	want := n.addresses()
	delete(want, n.Name)
	for name, l := range n.links {
		if want[name] != l.address {
			l.close()
			delete(n.links, name)
		}
	}
	for name, address := range want {
		if n.links[name] == nil {
			ctx, cancel := context.WithCancel(n.ctx)
			l := &link{name: name, address: address, queue: make(chan *pb.Message, 1024), close: cancel}
			n.links[name] = l
			n.workers.Go(func() { n.keep(ctx, l) })
		}
	}
}

func (n *Node) linkTo(id uint64) *link { return n.links[n.nameOf(id)] }

func (n *Node) reportInterval() time.Duration { return n.ElectionTimeout / 10 }

func (n *Node) keep(ctx context.Context, l *link) {
	for wasUp := true; ; {
		conn, other, err := n.dial(ctx, l.name, l.address, hello{Purpose: forRaft})
		if err == nil {
			if !wasUp {
				n.Logger.Info("reached a node", "node", l.name)
			}
			wasUp = true
			n.heard.note(l.name, other, nil)
			err = n.converse(ctx, l, conn)
		}
		n.heard.note(l.name, nil, err)
		if wasUp && ctx.Err() == nil {
			n.Logger.Warn("cannot reach a node, and will keep trying", "node", l.name, "address", l.address, "error", err)
		}
		if wasUp = false; !pause.For(ctx, n.reportInterval()) {
			return
		}
	}
}

func (n *Node) converse(ctx context.Context, l *link, conn *peer.Conn) error {
	ctx, fail := context.WithCancelCause(ctx)
	context.AfterFunc(ctx, func() { conn.Close() })
	var listener sync.WaitGroup
	defer listener.Wait()
	listener.Go(func() {
		for {
			other := new(report)
			if err := conn.ReadJSON(other); err != nil {
				fail(err)
				return
			}
			n.heard.note(l.name, other, nil)
		}
	})
	l.up.Store(true)
	defer l.up.Store(false)
	ticker := time.NewTicker(n.reportInterval())
	defer ticker.Stop()
	for {
		var err error
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ticker.C:
			err = conn.WriteJSON(n.report.Load())
		case m := <-l.queue:
			err = writeMessage(conn, m)
		}
		if err != nil {
			fail(err)
		}
	}
}

func writeMessage(conn *peer.Conn, m *pb.Message) error {
	return conn.WriteFrame(peer.Message, func(b []byte) ([]byte, error) { return proto.MarshalOptions{}.MarshalAppend(b, m) })
}

// dial opens a connection to the named node, and returns that node's report.
func (n *Node) dial(ctx context.Context, name, address string, h hello) (*peer.Conn, *report, error) {
	patience := 2 * max(n.ElectionTimeout, time.Second)
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	conn, err := peer.Dial(ctx, address, n.TLS)
	if err != nil {
		return nil, nil, err
	}
	keep := context.AfterFunc(ctx, func() { conn.Close() })
	h.Protocol, h.From, conn.Patience = protocol, *n.report.Load(), patience
	var answer welcome
	if err = conn.WriteJSON(h); err == nil {
		err = conn.ReadJSON(&answer)
	}
	switch {
	case !keep():
		err = fmt.Errorf("no answer from %s: %w", address, ctx.Err())
	case err != nil:
	case answer.Refusal != "":
		err = errors.New(answer.Refusal)
	case answer.From.Name != name:
		err = fmt.Errorf("the node at %s is %.80q, not %s; correct replication.peers", address, answer.From.Name, name)
	default:
		return conn, &answer.From, nil
	}
	conn.Close()
	return nil, nil, err
}

// survey asks every node once, at the start, so that a refusal is the start's error.
func (n *Node) survey(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, n.ElectionTimeout)
	defer cancel()
	addresses := n.addresses()
	if own, seated := n.log.Roster.heldBy(n.id); seated {
		addresses[n.Name] = own.Address // where a twin would be, if this is a copy of its directory
	}
	var asking sync.WaitGroup
	for name, address := range addresses {
		asking.Go(func() {
			conn, other, fault := n.dial(ctx, name, address, hello{Purpose: forReport})
			if fault == nil {
				conn.Close()
			}
			if name != n.Name {
				n.heard.note(name, other, fault)
			} else if other != nil && other.Run != n.run && other.ID == n.id {
				err = fmt.Errorf("node %s is running already, at %s, and data directory %s is a copy of its; "+
					"a further node needs a name of its own, an empty directory and `broker cluster add`", name, address, n.Store.Dir)
			}
		})
	}
	asking.Wait()
	return err
}
