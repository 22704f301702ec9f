package replica

import (
	"context"
	"fmt"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"golang.org/x/time/rate"
)

// Time, in ticks. A follower stands for election after one to two timeouts without a leader.
const (
	electionTicks  = 20
	heartbeatTicks = 2
)

// inboundMessage is a Raft message, and whether its sender has a suspect log.
type inboundMessage struct {
	*pb.Message
	senderSuspect bool
}

// driver is the state of the goroutine that runs Raft. No other may keep one, or call its methods.
type driver struct {
	*Node

	log              *raftLog
	raft             *raft.RawNode // nil until the node has joined
	links            map[string]*link
	leadership       *leadership
	next             *proposal // which waits until more is agreed
	readRequests     uint64    // how often a majority has been asked whether this node leads
	uncommittedTicks int       // ticks for which this leader has had an entry waiting, and none agreed
	pendingHandOver  *handOver
	suspectLog       *suspectLog
	suspectLearners  []uint64                   // whose slots are to be vacated
	fenceInTerm      uint64                     // a term in which a node with a suspect log voted for this one
	steppedAside     time.Time                  // when this leader last tried to hand over because of damage
	removedTicks     int                        // ticks since it learned that it has been removed
	stopping         bool                       // it will not lead again
	slotsCheckedAt   uint64                     // what had been applied when learners were last looked at
	warnings         map[string]*rate.Sometimes // by their text
}

// begin asks the other nodes, before drive runs.
func (d *driver) begin(ctx context.Context) error {
	if err := d.identify(); err != nil {
		return err
	}
	d.publish()
	d.startAccepting()
	if err := d.probePeers(ctx); err != nil {
		return err
	}
	if err := d.checkPeers(); err != nil {
		return err
	}
	if d.raft == nil && d.log.Set != "" {
		return d.startRaft()
	}
	return nil
}

func (d *driver) startRaft() (err error) {
	if err := d.checkSuspectLog(); err != nil {
		return err
	}
	d.raft, err = raft.NewRawNode(&raft.Config{
		ID: d.id, Storage: d.log, Applied: d.log.applied, Logger: raftLogger{d.Logger},
		ElectionTick: electionTicks, HeartbeatTick: heartbeatTicks, CheckQuorum: true, PreVote: true,
		MaxSizePerMsg: 1 << 20, MaxInflightMsgs: 64, MaxInflightBytes: 8 << 20, MaxCommittedSizePerReady: 64 << 20,
		DisableProposalForwarding: true, StepDownOnRemoval: true,
	})
	if voters := d.log.Membership.voters(); err == nil && len(voters) == 1 && voters[0].ID == d.id {
		return d.raft.Campaign()
	}
	return err
}

// drive is the driver's loop. Whatever error it meets stops the node, and leaves the work to the others.
func (d *driver) drive() {
	defer func() {
		if cause := recover(); cause != nil { // which is how Raft reports a log that contradicts the leader's
			d.stop(fmt.Errorf("replication: %v; %s", cause, replaceCure(d.Name)))
		}
		if d.leadership != nil {
			d.leadership.lose()
		}
		close(d.driverDone)
	}()
	ticker := time.NewTicker(d.ElectionTimeout / electionTicks)
	defer ticker.Stop()
	for d.ctx.Err() == nil {
		var proposals chan *proposal
		if d.next == nil {
			proposals = d.proposals
		}
		var err error
		select {
		case <-d.ctx.Done():
		case <-ticker.C:
			err = d.tick()
		case l := <-d.inbox:
			err = d.step(l)
			for more := len(d.inbox); more > 0 && err == nil; more-- {
				err = d.step(<-d.inbox)
			}
		case d.next = <-proposals:
		case f := <-d.calls:
			f(d)
		}
		if err == nil {
			err = d.advance()
		}
		if err == nil && d.next != nil && d.propose(d.next) {
			err = d.advance()
			close(d.next.written)
			d.next = nil
		}
		if err != nil {
			d.stop(err)
		}
	}
}

func (d *driver) tick() error {
	defer d.publish()
	d.connect()
	if err := d.checkPeers(); err != nil || d.raft == nil {
		return err
	}
	if d.uncommittedTicks++; d.log.applied == d.log.last || !d.leads() {
		d.uncommittedTicks = 0
	}
	d.raft.Tick()
	d.advanceSlots()
	d.stepAside()
	if err := d.clearSuspectLog(); err != nil {
		return err
	}
	return d.log.store.Err()
}

func (d *driver) step(l inboundMessage) error {
	if d.raft == nil || d.abstains(l.Message) {
		return nil
	}
	switch l.GetType() {
	case pb.MsgApp:
		if err := d.hasRoom(l.Entries); err != nil {
			d.warn("this node cannot follow the leader", "error", err)
			return nil
		}
	case pb.MsgHeartbeat:
		// A leader names only what this node has acknowledged.
		if l.GetCommit() > d.log.last && l.GetTerm() >= d.log.saved.Term {
			return fmt.Errorf("this node has lost entries that it had acknowledged, as if its data were an old copy; %s", replaceCure(d.Name))
		}
	case pb.MsgVoteResp:
		if l.senderSuspect && !l.GetReject() {
			d.fenceInTerm = l.GetTerm()
		}
	}
	_ = d.raft.Step(l.Message) // it refuses only what a node outside the set sends
	return nil
}

func (d *driver) hasRoom(entries []*pb.Entry) error {
	size := 0
	for _, e := range entries {
		size += len(e.Data)
	}
	if size == 0 {
		return nil
	}
	return d.log.store.Room(size)
}

// hastenElection shortens the wait for an election when the leader's connection has
// closed. If that leader lives, the others refuse their pre-votes.
func (d *driver) hastenElection(id uint64) {
	if d.raft != nil && d.raft.BasicStatus().Lead == id {
		_ = d.raft.ForgetLeader() // it cannot fail
		for range electionTicks - 1 {
			d.raft.Tick()
		}
	}
}

// advance does all that Raft has ready.
func (d *driver) advance() error {
	for d.raft != nil {
		if err := d.updateLeadership(); err != nil || !d.raft.HasReady() {
			return err
		}
		rd := d.raft.Ready()
		if err := d.handle(rd); err != nil {
			return err
		}
		d.raft.Advance(rd)
		if rd.SoftState != nil {
			d.publish()
		}
	}
	return nil
}

func (d *driver) handle(rd raft.Ready) error {
	l, now := d.log, d.raft.BasicStatus()
	if now.GetTerm() != l.saved.Term || now.GetVote() != l.Vote {
		l.saved.Term, l.Vote = now.GetTerm(), now.GetVote()
		if err := l.save(); err != nil {
			return err
		}
	}
	// A leader's disk and its followers' may work at the same time. An answer must wait for the disk.
	d.send(rd.Messages, func(t pb.MessageType) bool { return t == pb.MsgApp })
	if !raft.IsEmptySnap(rd.Snapshot) {
		if err := d.install(rd.Snapshot); err != nil {
			return err
		}
	}
	if len(rd.Entries) > 0 {
		if err := d.log.append(rd.Entries, now.GetCommit()); err != nil {
			return err
		}
	}
	d.send(rd.Messages, func(t pb.MessageType) bool { return t != pb.MsgApp })
	for _, e := range rd.CommittedEntries {
		if err := d.apply(e); err != nil {
			return err
		}
	}
	for _, read := range rd.ReadStates {
		d.leadership.confirmed(read.RequestCtx)
	}
	return nil
}

func (d *driver) apply(e *pb.Entry) error {
	d.uncommittedTicks = 0
	if err := d.log.apply(e); err != nil {
		return err
	}
	if e.GetType() != pb.EntryConfChange {
		d.leadership.stored(entryID{e.GetTerm(), e.GetIndex()})
		return nil
	}
	change, slots, err := decodeChange(e)
	if err != nil {
		return err
	}
	d.raft.ApplyConfChange(change)
	d.log.Membership = slots
	d.Logger.Info("the nodes have changed", "nodes", slots.describe())
	defer d.publish()
	return d.log.save()
}

func (d *driver) send(messages []*pb.Message, want func(pb.MessageType) bool) {
	for _, m := range messages {
		if !want(m.GetType()) || d.abstains(m) {
			continue
		}
		link := d.linkTo(m.GetTo())
		switch {
		case m.GetType() == pb.MsgSnap:
			d.sendSnapshot(link, m)
		case link == nil || !link.post(m):
			d.raft.ReportUnreachable(m.GetTo())
		}
	}
}

func (d *driver) leads() bool {
	return d.raft != nil && d.raft.BasicStatus().RaftState == raft.StateLeader
}

// warn logs a lasting condition, but not more than once a minute.
func (d *driver) warn(text string, attrs ...any) {
	if d.warnings[text] == nil {
		d.warnings[text] = &rate.Sometimes{Interval: time.Minute}
	}
	d.warnings[text].Do(func() { d.Logger.Warn(text, attrs...) })
}
