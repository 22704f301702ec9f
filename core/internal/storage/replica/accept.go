package replica

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"os"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/tidemarkmq/tidemark/core/internal/storage/replica/peer"
	"github.com/tidemarkmq/tidemark/internal/pause"
)

// maxHandshakes bounds the connections that have not yet said who they are.
const maxHandshakes = 1024

func (n *Node) startAccepting() {
	n.accepting.Do(func() {
		context.AfterFunc(n.ctx, func() { n.Listener.Close() })
		n.workers.Go(n.accept)
	})
}

func (n *Node) accept() {
	handshakes := make(chan struct{}, maxHandshakes)
	for n.ctx.Err() == nil {
		socket, err := n.Listener.Accept()
		if err != nil { // closed; or out of descriptors, which passes
			pause.For(n.ctx, 50*time.Millisecond)
			continue
		}
		handshakes <- struct{}{}
		n.workers.Go(func() {
			conn := peer.Accepted(socket, n.TLS)
			defer context.AfterFunc(n.ctx, func() { conn.Close() })()
			h, err := n.acceptHandshake(conn)
			<-handshakes
			switch {
			case err != nil:
				n.Logger.Debug("refused a connection to the replication port", "from", socket.RemoteAddr(), "error", err)
			case h.Purpose == forRaft:
				n.listen(conn, &h.From)
			case h.Purpose == forSnapshot:
				n.receiveSnapshot(conn, &h.From)
			case h.Purpose == forHealing:
				n.giveSnapshot(conn, &h.From)
			case h.Purpose == forReload:
				writeReceipt(conn, n.Reload(n.ctx))
			case h.Purpose != forReport:
				n.Forwarded(n.ctx, h.Purpose, tunnel(conn, h.Client, nil))
				return
			}
			conn.Close()
		})
	}
}

// listen is the other end of a link.
func (n *Node) listen(conn *peer.Conn, other *report) {
	ctx, cancel := context.WithCancel(n.ctx)
	defer cancel()
	n.workers.Go(func() {
		for pause.For(ctx, n.reportInterval()) && conn.WriteJSON(n.report.Load()) == nil {
		}
	})
	in := bufio.NewReaderSize(conn, 64<<10)
	for {
		kind, content, err := conn.ReadFrame(in)
		var m *pb.Message
		switch {
		case err != nil:
		case kind == peer.JSON:
			other = new(report)
			err = json.Unmarshal(content, other)
		default:
			m, err = n.readMessage(content, other)
		}
		if err != nil {
			if !errors.Is(err, os.ErrDeadlineExceeded) && n.inSameSet(other) {
				_ = n.call(ctx, func(d *driver) error { d.hastenElection(other.ID); return nil })
			}
			return
		}
		// A snapshot comes only with its data, and only the leader proposes.
		if m == nil || m.GetType() == pb.MsgSnap || m.GetType() == pb.MsgProp {
			continue
		}
		select {
		case n.inbox <- inboundMessage{m, other.SuspectLog}:
		case <-ctx.Done():
			return
		}
	}
}

// readMessage returns nil for a message that is not from the sender to this node, within their set.
func (n *Node) readMessage(content []byte, sender *report) (*pb.Message, error) {
	if err := n.report.Load().checkReadBy(sender); err != nil { // the level has risen since the handshake
		return nil, err
	}
	m := new(pb.Message)
	if err := proto.Unmarshal(content, m); err != nil || !n.inSameSet(sender) || m.GetFrom() != sender.ID || m.GetTo() != n.id {
		return nil, err
	}
	return m, nil
}
