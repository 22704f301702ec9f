package replica

import (
	"fmt"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

// Time, in ticks. A follower stands for election after one to two timeouts without a leader.
const (
	electionTicks  = 20
	heartbeatTicks = 2
)

// letter is a Raft message, and whether its sender is in doubt.
type letter struct {
	*pb.Message
	doubtful bool
}

func (n *Node) startRaft() (err error) {
	if err := n.beginDoubt(); err != nil {
		return err
	}
	n.raft, err = raft.NewRawNode(&raft.Config{
		ID: n.id, Storage: n.log, Applied: n.log.applied, Logger: raftLogger{n.Logger},
		ElectionTick: electionTicks, HeartbeatTick: heartbeatTicks, CheckQuorum: true, PreVote: true,
		MaxSizePerMsg: 1 << 20, MaxInflightMsgs: 64, MaxInflightBytes: 8 << 20, MaxCommittedSizePerReady: 64 << 20,
		DisableProposalForwarding: true, StepDownOnRemoval: true,
	})
	if voters := n.log.Roster.voters(); err == nil && len(voters) == 1 && voters[0].ID == n.id {
		return n.raft.Campaign()
	}
	return err
}

// drive is the driver. Whatever error it meets stops the node, and leaves the work to the others.
func (n *Node) drive() {
	defer func() {
		if cause := recover(); cause != nil { // which is how Raft reports a log that contradicts the leader's
			n.stop(fmt.Errorf("replication: %v; %s", cause, replaceCure(n.Name)))
		}
		if n.reign != nil {
			n.reign.lose()
		}
		close(n.driven)
	}()
	ticker := time.NewTicker(n.ElectionTimeout / electionTicks)
	defer ticker.Stop()
	for n.ctx.Err() == nil {
		var proposals chan *proposal
		if n.log.applied == n.log.last { // so that no node ever holds two commits that are not agreed
			proposals = n.proposals
		}
		var err error
		select {
		case <-n.ctx.Done():
		case <-ticker.C:
			err = n.tick()
		case l := <-n.inbox:
			err = n.step(l)
			for more := len(n.inbox); more > 0 && err == nil; more-- {
				err = n.step(<-n.inbox)
			}
		case p := <-proposals:
			n.propose(p)
		case f := <-n.calls:
			f()
		}
		if err == nil {
			err = n.advance()
		}
		if err != nil {
			n.stop(err)
		}
	}
}

func (n *Node) tick() error {
	defer n.publish()
	n.connect()
	if err := n.examine(); err != nil || n.raft == nil {
		return err
	}
	if n.unagreed++; n.log.applied == n.log.last || !n.leads() {
		n.unagreed = 0
	}
	n.raft.Tick()
	n.tend()
	if err := n.endDoubt(); err != nil {
		return err
	}
	return n.log.store.Err()
}

func (n *Node) step(l letter) error {
	if n.raft == nil || n.abstains(l.Message) {
		return nil
	}
	switch l.GetType() {
	case pb.MsgApp:
		if err := n.hasRoom(l.Entries); err != nil {
			n.warn("this node cannot follow the leader", "error", err)
			return nil
		}
	case pb.MsgHeartbeat:
		// A leader names only what this node has acknowledged.
		if l.GetCommit() > n.log.last && l.GetTerm() >= n.log.saved.Term {
			return fmt.Errorf("this node has lost entries that it had acknowledged, as if its data were an old copy; %s", replaceCure(n.Name))
		}
	case pb.MsgVoteResp:
		if l.doubtful && !l.GetReject() {
			n.fenceIn = l.GetTerm()
		}
	}
	_ = n.raft.Step(l.Message) // it refuses only what a stranger sends
	return nil
}

func (n *Node) hasRoom(entries []*pb.Entry) error {
	size := 0
	for _, e := range entries {
		size += len(e.Data)
	}
	if size == 0 {
		return nil
	}
	return n.log.store.Room(size)
}

// hurry shortens the wait for an election when the leader's connection has
// closed. If that leader lives, the others refuse their pre-votes.
func (n *Node) hurry(id uint64) {
	if n.raft != nil && n.raft.BasicStatus().Lead == id {
		_ = n.raft.ForgetLeader() // it cannot fail
		for range electionTicks - 1 {
			n.raft.Tick()
		}
	}
}

// advance does all that Raft has ready.
func (n *Node) advance() error {
	for n.raft != nil {
		if err := n.steer(); err != nil || !n.raft.HasReady() {
			return err
		}
		rd := n.raft.Ready()
		if err := n.handle(rd); err != nil {
			return err
		}
		n.raft.Advance(rd)
		if rd.SoftState != nil {
			n.publish()
		}
	}
	return nil
}

func (n *Node) handle(rd raft.Ready) error {
	l, now := n.log, n.raft.BasicStatus()
	if now.GetTerm() != l.saved.Term || now.GetVote() != l.Vote {
		l.saved.Term, l.Vote = now.GetTerm(), now.GetVote()
		if err := l.save(); err != nil {
			return err
		}
	}
	// A leader's disk and its followers' may work at the same time. An answer must wait for the disk.
	n.send(rd.Messages, func(t pb.MessageType) bool { return t == pb.MsgApp })
	if !raft.IsEmptySnap(rd.Snapshot) {
		if err := n.install(rd.Snapshot); err != nil {
			return err
		}
	}
	if len(rd.Entries) > 0 {
		if err := n.log.append(rd.Entries, now.GetCommit()); err != nil {
			return err
		}
	}
	n.send(rd.Messages, func(t pb.MessageType) bool { return t != pb.MsgApp })
	for _, e := range rd.CommittedEntries {
		if err := n.apply(e); err != nil {
			return err
		}
	}
	for _, read := range rd.ReadStates {
		n.reign.confirmed(read.RequestCtx)
	}
	return nil
}

func (n *Node) apply(e *pb.Entry) error {
	n.unagreed = 0
	if err := n.log.apply(e); err != nil {
		return err
	}
	if e.GetType() != pb.EntryConfChange {
		n.reign.stored(point{e.GetTerm(), e.GetIndex()})
		return nil
	}
	change, seats, err := decodeChange(e)
	if err != nil {
		return err
	}
	n.raft.ApplyConfChange(change)
	n.log.Roster = seats
	n.Logger.Info("the nodes have changed", "nodes", describe(seats))
	defer n.publish()
	return n.log.save()
}

func (n *Node) send(messages []*pb.Message, want func(pb.MessageType) bool) {
	for _, m := range messages {
		if !want(m.GetType()) || n.abstains(m) {
			continue
		}
		link := n.linkTo(m.GetTo())
		switch {
		case m.GetType() == pb.MsgSnap:
			n.sendSnapshot(link, m)
		case link == nil || !link.post(m):
			n.raft.ReportUnreachable(m.GetTo())
		}
	}
}

func (n *Node) leads() bool {
	return n.raft != nil && n.raft.BasicStatus().RaftState == raft.StateLeader
}
