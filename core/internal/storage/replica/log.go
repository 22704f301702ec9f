package replica

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"sort"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
)

const (
	maxControlEntries = 1024    // a node that is further behind than these gets a snapshot
	recentBytes       = 4 << 20 // of applied entries stay in memory, for followers that keep up
	entryOverhead     = 128
)

// entryID is an entry's place in the log.
type entryID struct {
	Term  uint64 `json:"term"`
	Index uint64 `json:"index"`
}

func (p entryID) compare(q entryID) int {
	return cmp.Or(cmp.Compare(p.Term, q.Term), cmp.Compare(p.Index, q.Index))
}

// controlEntry is an entry that is no commit: the empty one with which each term begins,
// or a change of slots. So these give the term of every entry.
type controlEntry struct {
	entryID
	Change []byte `json:"change,omitempty"` // a raftpb.ConfChange, whose context is the slots
}

// saved is the content of the file RAFT.
type saved struct {
	Name     string `json:"name"`
	ID       uint64 `json:"id"`
	Set      string `json:"set"`    // empty until the node has joined one
	JoinedAt uint64 `json:"seated"` // the index of the first membership that was seen to have it

	Term   uint64 `json:"term"`
	Vote   uint64 `json:"vote"`
	Commit uint64 `json:"commit"`

	Base       entryID        `json:"base"` // the entry before the log's first
	From       int64          `json:"from"` // stamps before this position are not this log's
	Control    []controlEntry `json:"marks"`
	Membership membership     `json:"roster"`
}

// raftLog is Raft's log: the store's commits, with the control entries between them.
type raftLog struct {
	saved
	store  *store.Store
	logger *slog.Logger

	last, applied uint64
	recent        []*pb.Entry // up to last, and at least all that is not applied
	recentSize    int
	next          struct { // where the last read from the store ended
		index    uint64
		position int64
	}
}

func loadLog(st *store.Store, logger *slog.Logger) (*raftLog, error) {
	l := &raftLog{store: st, logger: logger}
	content, err := st.ReadRaft()
	if content != nil {
		err = json.Unmarshal(content, &l.saved)
	}
	if err != nil || l.Set == "" {
		return l, err
	}
	shown, err := st.LastIndex(l.From)
	if err != nil {
		return nil, err
	}
	l.applied = max(l.Base.Index, l.Membership.Index, shown)
	if err := st.Release(l.applied); err != nil {
		return nil, err
	}
	var tail []*pb.Entry
	for _, h := range st.Held() {
		tail = append(tail, commitEntry(h.Bytes, h.Stamp))
	}
	for _, m := range l.Control {
		if m.Index > l.applied {
			tail = append(tail, m.entry())
		} else if m.Index > l.Membership.Index && m.Change != nil {
			if _, l.Membership, err = decodeChange(m.entry()); err != nil {
				return nil, err
			}
		}
	}
	slices.SortFunc(tail, func(a, b *pb.Entry) int { return cmp.Compare(a.GetIndex(), b.GetIndex()) })
	l.last = l.applied
	for _, e := range tail {
		if e.GetIndex() != l.last+1 {
			return nil, fmt.Errorf("%w: the log goes from entry %d to %d; %s", store.ErrDamaged, l.last, e.GetIndex(), replaceCure(l.Name))
		}
		l.remember(e)
	}
	l.Commit = min(max(l.Commit, l.applied), l.last)
	return l, nil
}

func commitEntry(commit []byte, s store.Stamp) *pb.Entry {
	return &pb.Entry{Term: new(s.Term), Index: new(s.Index), Type: pb.EntryNormal.Enum(), Data: commit}
}

func (m controlEntry) entry() *pb.Entry {
	e := &pb.Entry{Term: new(m.Term), Index: new(m.Index), Type: pb.EntryNormal.Enum(), Data: m.Change}
	if m.Change != nil {
		e.Type = pb.EntryConfChange.Enum()
	}
	return e
}

func isCommit(e *pb.Entry) bool { return e.GetType() == pb.EntryNormal && len(e.Data) > 0 }

func decodeChange(e *pb.Entry) (*pb.ConfChange, membership, error) {
	change, r := new(pb.ConfChange), membership{Index: e.GetIndex()}
	err := proto.Unmarshal(e.Data, change)
	if err == nil {
		err = json.Unmarshal(change.Context, &r.Slots)
	}
	return change, r, err
}

func (s *saved) encode() []byte {
	content, _ := json.Marshal(s) // it has nothing that could fail
	return content
}

func (l *raftLog) save() error { return l.store.SaveRaft(l.encode()) }

func (l *raftLog) remember(e *pb.Entry) {
	l.recent, l.last = append(l.recent, e), e.GetIndex()
	l.recentSize += len(e.Data) + entryOverhead
}

// append stores entries in place of any that have their indexes. commit is how far the log is agreed.
func (l *raftLog) append(entries []*pb.Entry, commit uint64) error {
	if err := l.truncate(entries[0].GetIndex()); err != nil {
		return err
	}
	for _, e := range entries {
		var err error
		if isCommit(e) {
			err = l.appendCommit(e, commit)
		} else {
			err = l.appendControl(e, commit)
		}
		if err != nil {
			return err
		}
		l.remember(e)
	}
	return l.store.SyncIfRequired()
}

func (l *raftLog) appendCommit(e *pb.Entry, commit uint64) error {
	if err := l.store.Release(commit); err != nil {
		return err
	}
	return l.store.Hold(e.Data, e.GetTerm(), e.GetIndex())
}

// appendControl syncs first, so that a power cut leaves no hole before the entry.
func (l *raftLog) appendControl(e *pb.Entry, commit uint64) error {
	if err := l.store.Sync(); err != nil {
		return err
	}
	m := controlEntry{entryID: entryID{e.GetTerm(), e.GetIndex()}}
	if len(e.Data) > 0 {
		m.Change = e.Data
	}
	l.Control, l.Commit = append(l.Control, m), min(commit, m.Index)
	for len(l.Control) > maxControlEntries && l.Control[0].Index < l.applied {
		l.Base, l.Control = l.Control[0].entryID, l.Control[1:]
	}
	return l.save()
}

// truncate removes the entries from an index on, the later ones first.
func (l *raftLog) truncate(from uint64) error {
	if from > l.last {
		return nil
	}
	for ; l.last >= from; l.last-- {
		end := len(l.recent) - 1
		l.recentSize -= len(l.recent[end].Data) + entryOverhead
		l.recent = l.recent[:end]
	}
	l.Control = slices.DeleteFunc(l.Control, func(m controlEntry) bool { return m.Index >= from })
	if err := l.save(); err != nil {
		return err
	}
	return l.store.Drop(from)
}

// apply shows an agreed entry, unless a later one's coming has done so already.
func (l *raftLog) apply(e *pb.Entry) error {
	l.applied = e.GetIndex()
	for l.recentSize > recentBytes && l.recent[0].GetIndex() <= l.applied {
		l.recentSize -= len(l.recent[0].Data) + entryOverhead
		l.recent[0], l.recent = nil, l.recent[1:]
	}
	return l.store.Release(l.applied)
}

// controlUpTo counts the control entries at or before an index.
func (l *raftLog) controlUpTo(index uint64) int {
	return sort.Search(len(l.Control), func(i int) bool { return l.Control[i].Index > index })
}

func (l *raftLog) idAt(index uint64) entryID {
	if n := l.controlUpTo(index); n > 0 {
		return entryID{l.Control[n-1].Term, index}
	}
	return entryID{l.Base.Term, index}
}

// settled reports whether every control entry has been applied.
func (l *raftLog) settled() bool { return l.controlUpTo(l.applied) == len(l.Control) }
