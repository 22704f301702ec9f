package replica

import (
	"encoding/json"
	"errors"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
)

var _ raft.Storage = (*raftLog)(nil)

func (l *raftLog) InitialState() (*pb.HardState, *pb.ConfState, error) {
	return &pb.HardState{Term: new(l.saved.Term), Vote: new(l.Vote), Commit: new(l.Commit)}, l.Membership.confState(), nil
}

func (l *raftLog) FirstIndex() (uint64, error) { return l.Base.Index + 1, nil }

func (l *raftLog) LastIndex() (uint64, error) { return l.last, nil }

func (l *raftLog) Term(index uint64) (uint64, error) {
	switch {
	case index < l.Base.Index:
		return 0, raft.ErrCompacted
	case index > l.last:
		return 0, raft.ErrUnavailable
	}
	return l.idAt(index).Term, nil
}

// Entries calls whatever it cannot read compacted. Raft then sends a snapshot, or the next leader does.
func (l *raftLog) Entries(from, to, maxSize uint64) (entries []*pb.Entry, _ error) {
	if from <= l.Base.Index {
		return nil, raft.ErrCompacted
	}
	for size := uint64(0); from < to; from++ {
		e, err := l.read(from)
		if err != nil {
			if !errors.Is(err, store.ErrExpired) {
				l.logger.Error("cannot read the log for another node", "error", err)
			}
			return nil, raft.ErrCompacted
		}
		if size += uint64(proto.Size(e)); size > maxSize && len(entries) > 0 {
			break
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// Snapshot describes all that is applied. The data travels apart: see snapshot.go.
func (l *raftLog) Snapshot() (*pb.Snapshot, error) {
	data, err := json.Marshal(snapshotData{l.Membership, l.store.Applied()})
	at := l.idAt(l.applied)
	return &pb.Snapshot{Data: data, Metadata: &pb.SnapshotMetadata{Term: new(at.Term), Index: new(at.Index), ConfState: l.Membership.confState()}}, err
}

// read returns an entry between the base and the last.
func (l *raftLog) read(index uint64) (*pb.Entry, error) {
	if back := l.last - index; back < uint64(len(l.recent)) {
		return l.recent[uint64(len(l.recent))-1-back], nil
	}
	if n := l.controlUpTo(index); n > 0 && l.Control[n-1].Index == index {
		return l.Control[n-1].entry(), nil
	}
	position, err := l.next.position, error(nil)
	if l.next.index != index {
		if position, err = l.store.FindCommit(index, l.From); err != nil {
			return nil, err
		}
	}
	commit, stamp, err := l.store.ReadCommit(position)
	if err != nil {
		return nil, err
	} else if stamp.Index != index {
		return nil, store.ErrExpired
	}
	l.next.index, l.next.position = index+1, position+int64(len(commit))
	return commitEntry(commit, stamp), nil
}
