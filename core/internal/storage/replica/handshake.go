package replica

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/storage/replica/peer"
)

// protocol is the version of what nodes say to each other.
const protocol = 1

// Purpose is what a connection between nodes is for.
type Purpose string

// The purposes that Forward takes.
const (
	ForClient  Purpose = "client"  // a client's connection to the name server or the broker
	ForVIP     Purpose = "vip"     // one to the VIP port
	ForGRPC    Purpose = "grpc"    // one to the gRPC port
	ForAdmin   Purpose = "admin"   // one to the admin port
	ForLeaving Purpose = "leaving" // a follower that is stopping names the clients that it has passed on
)

// Those that this package serves itself.
const (
	forReport   Purpose = "report"
	forRaft     Purpose = "raft"
	forSnapshot Purpose = "snapshot"
	forHealing  Purpose = "healing" // a damaged node asks the leader for a snapshot
	forReload   Purpose = "reload"
)

// hello opens every connection, and welcome answers it.
type hello struct {
	Protocol int            `json:"protocol"`
	Purpose  Purpose        `json:"purpose"`
	From     report         `json:"from"`
	Client   netip.AddrPort `json:"client"` // for whom a follower forwards
}

type welcome struct {
	From    report `json:"from"`
	Refusal string `json:"refusal,omitempty"`
}

// idleTimeout is how long the other end of a connection may stall.
func (n *Node) idleTimeout() time.Duration { return 2 * max(n.ElectionTimeout, time.Second) }

// dial opens a connection to the named node, and returns that node's report.
func (n *Node) dial(ctx context.Context, name, address string, h hello) (*peer.Conn, *report, error) {
	ctx, cancel := context.WithTimeout(ctx, n.idleTimeout())
	defer cancel()
	conn, err := peer.Dial(ctx, address, n.TLS)
	if err != nil {
		return nil, nil, err
	}
	keep := context.AfterFunc(ctx, func() { conn.Close() })
	h.Protocol, h.From, conn.IdleTimeout = protocol, *n.report.Load(), n.idleTimeout()
	var answer welcome
	if err = conn.WriteJSON(h); err == nil {
		err = conn.ReadJSON(&answer)
	}
	if err == nil {
		err = n.checkLevels(&answer.From)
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

// acceptHandshake is the other end of dial.
func (n *Node) acceptHandshake(conn *peer.Conn) (h hello, err error) {
	_ = conn.SetDeadline(time.Now().Add(n.idleTimeout())) // fails only if closed, as the read will
	if err := conn.ReadJSON(&h); err != nil {
		return h, err
	}
	conn.IdleTimeout = n.idleTimeout()
	answer := welcome{From: *n.report.Load()}
	switch tooOld := answer.From.checkReadBy(&h.From); {
	case h.Protocol != protocol:
		answer.Refusal = fmt.Sprintf("node %s speaks version %d of the nodes' protocol, not %d", n.Name, protocol, h.Protocol)
	case tooOld != nil:
		answer.Refusal = tooOld.Error()
	case answer.From.unopened:
		answer.Refusal = "its data is damaged, and it starts once it has copied a sound leader's; see its log"
	case h.Purpose == forRaft || h.Purpose == forReport:
	case !slices.Contains([]Purpose{forSnapshot, forHealing, forReload, ForClient, ForVIP, ForGRPC, ForAdmin, ForLeaving}, h.Purpose):
		answer.Refusal = fmt.Sprintf("node %s does not know connections for %.40q", n.Name, h.Purpose)
	case !n.inSameSet(&h.From):
		answer.Refusal = fmt.Sprintf("node %s is not of the same set", n.Name)
	}
	if err := conn.WriteJSON(answer); err != nil || answer.Refusal == "" {
		return h, err
	}
	return h, errors.New(answer.Refusal)
}

func (n *Node) inSameSet(other *report) bool {
	return other.Set != "" && other.Set == n.report.Load().Set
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
