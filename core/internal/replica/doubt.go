package replica

import (
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
)

// doubt is the state of a node that may have lost entries which it acknowledged:
// it did not sync them, and lost power. Raft assumes that this never happens, so
// the node keeps out of elections until a leader has brought it up to date.
//
// If no leader appears, it takes part once it has heard from every voter, and
// only for a log as long as any of theirs. The winner then fences every group.
// All this only withholds messages, which Raft always tolerates.
type doubt struct {
	since time.Time
	term  uint64
}

// doubtTimeouts is how many election timeouts the nodes that are sure get to elect a leader by themselves.
const doubtTimeouts = 3

func (n *Node) beginDoubt() error {
	l := n.log
	if !l.store.Recovery().MayHaveLost {
		return nil
	}
	// A leader of the old term would never send again what it saw acknowledged. A new term unseats it.
	l.saved.Term, l.Vote = l.saved.Term+1, 0
	n.doubt = &doubt{time.Now(), l.saved.Term}
	n.Logger.Warn("this node may have lost the end of its log, and keeps out of elections until it has caught up or has heard from every voter")
	return l.save()
}

// abstains reports whether a request for a vote, from this node or to it, must be dropped.
func (n *Node) abstains(m *pb.Message) bool {
	if n.doubt == nil || m.GetType() != pb.MsgPreVote && m.GetType() != pb.MsgVote {
		return false
	}
	if time.Since(n.doubt.since) < doubtTimeouts*n.ElectionTimeout {
		return true
	}
	candidate := point{m.GetLogTerm(), m.GetIndex()}
	for _, s := range n.log.Roster.voters() {
		if r := n.heard.from(s.Name); s.ID != n.id && (r == nil || r.ID != s.ID || r.Last.compare(candidate) > 0) {
			return true
		}
	}
	return false
}

// distrustLearners has their seats vacated. They have no say in elections, so one may have shown an entry that every voter has lost.
func (n *Node) distrustLearners() {
	for _, s := range n.log.Roster.Seats {
		if !s.Voter && s.ID != 0 {
			n.distrusted = append(n.distrusted, s.ID)
		}
	}
}

// endDoubt waits for a leader that serves, since only then has it set any fences.
func (n *Node) endDoubt() error {
	if n.doubt == nil || n.Problem() != "" || n.log.pointAt(n.log.applied).Term < n.doubt.term {
		return nil
	}
	n.doubt = nil
	if n.reign != nil { // whose start has acknowledged the loss, or has left that to the next
		return nil
	}
	return n.log.store.Acknowledge()
}
