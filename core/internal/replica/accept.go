package replica

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/tidemarkmq/tidemark/core/internal/replica/peer"
	"github.com/tidemarkmq/tidemark/internal/pause"
)

// protocol is the version of what nodes say to each other.
const protocol = 1

// What a connection is for. The Ports are purposes too.
const (
	forReport   = "report"
	forRaft     = "raft"
	forSnapshot = "snapshot"
	forReload   = "reload"
)

// maxGreetings bounds the connections that have not yet said who they are.
const maxGreetings = 1024

// hello opens every connection, and welcome answers it.
type hello struct {
	Protocol int            `json:"protocol"`
	Purpose  string         `json:"purpose"`
	From     report         `json:"from"`
	Client   netip.AddrPort `json:"client"` // for whom a follower forwards
}

type welcome struct {
	From    report `json:"from"`
	Refusal string `json:"refusal,omitempty"`
}

func (n *Node) accept() {
	greetings := make(chan struct{}, maxGreetings)
	for n.ctx.Err() == nil {
		socket, err := n.Listener.Accept()
		if err != nil { // closed; or out of descriptors, which passes
			pause.For(n.ctx, 50*time.Millisecond)
			continue
		}
		greetings <- struct{}{}
		n.workers.Go(func() {
			conn := peer.Accepted(socket, n.TLS)
			keep := context.AfterFunc(n.ctx, func() { conn.Close() })
			defer keep()
			h, err := n.greet(conn)
			<-greetings
			switch {
			case err != nil:
				n.Logger.Debug("refused a connection to the replication port", "from", socket.RemoteAddr(), "error", err)
			case h.Purpose == forRaft:
				n.listen(conn, &h.From)
			case h.Purpose == forSnapshot:
				n.receiveSnapshot(conn, &h.From)
			case h.Purpose == forReload:
				writeReceipt(conn, n.Reload(n.ctx))
			case h.Purpose != forReport:
				n.Forwarded(n.ctx, Port(h.Purpose), tunnel(conn, h.Client, nil))
				return
			}
			conn.Close()
		})
	}
}

func (n *Node) greet(conn *peer.Conn) (h hello, err error) {
	patience := 2 * max(n.ElectionTimeout, time.Second)
	_ = conn.SetDeadline(time.Now().Add(patience)) // fails only if closed, as the read will
	if err := conn.ReadJSON(&h); err != nil {
		return h, err
	}
	conn.Patience = patience
	answer := welcome{From: *n.report.Load()}
	switch {
	case h.Protocol != protocol:
		answer.Refusal = fmt.Sprintf("node %s speaks version %d of the nodes' protocol, not %d", n.Name, protocol, h.Protocol)
	case h.Purpose == forRaft || h.Purpose == forReport:
	case !slices.Contains([]string{forSnapshot, forReload, string(ClientPort), string(AdminPort), string(LeavingPort)}, h.Purpose):
		answer.Refusal = fmt.Sprintf("node %s does not know connections for %.40q", n.Name, h.Purpose)
	case !n.isFellow(&h.From):
		answer.Refusal = fmt.Sprintf("node %s is not of the same set", n.Name)
	}
	if err := conn.WriteJSON(answer); err != nil || answer.Refusal == "" {
		return h, err
	}
	return h, errors.New(answer.Refusal)
}

func (n *Node) isFellow(other *report) bool {
	return other.Set != "" && other.Set == n.report.Load().Set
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
			if !errors.Is(err, os.ErrDeadlineExceeded) && n.isFellow(other) {
				_ = n.call(ctx, func() error { n.hurry(other.ID); return nil })
			}
			return
		}
		// A snapshot comes only with its data, and only the leader proposes.
		if m == nil || m.GetType() == pb.MsgSnap || m.GetType() == pb.MsgProp {
			continue
		}
		select {
		case n.inbox <- letter{m, other.Doubt}:
		case <-ctx.Done():
			return
		}
	}
}

// readMessage returns nil for a message that is not from the sender to this node, within their set.
func (n *Node) readMessage(content []byte, sender *report) (*pb.Message, error) {
	m := new(pb.Message)
	if err := proto.Unmarshal(content, m); err != nil || !n.isFellow(sender) || m.GetFrom() != sender.ID || m.GetTo() != n.id {
		return nil, err
	}
	return m, nil
}

// receipt ends a connection that had a task.
type receipt struct {
	Refusal string `json:"refusal,omitempty"`
}

func writeReceipt(conn *peer.Conn, err error) {
	var r receipt
	if err != nil {
		r.Refusal = err.Error()
	}
	_ = conn.WriteJSON(r) // it fails only if whoever asked has gone
}

func readReceipt(conn *peer.Conn) error {
	var r receipt
	if err := conn.ReadJSON(&r); err != nil || r.Refusal == "" {
		return err
	}
	return errors.New(r.Refusal)
}
