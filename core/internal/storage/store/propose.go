package store

import (
	"bytes"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store/format"
)

// Replicator has a majority store a leader's commits.
type Replicator interface {
	// Replicate takes over p, and returns once this node has written it. agreed waits until it has been released
	// here or, if p is empty, until a majority has confirmed that this node still leads. An error ends the lead.
	Replicate(p Proposal) (agreed func() error)
}

// Proposal is a commit that has no place in Raft's log yet.
type Proposal struct {
	commit format.Commit
	sync   bool
}

// Empty reports whether p has nothing to store.
func (p Proposal) Empty() bool { return len(p.commit.Bytes) == 0 }

// Lead opens the store to Append. Nothing may be held, and whoever appended under
// an earlier Lead must have stopped.
func (s *Store) Lead(r Replicator) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for !s.pending.empty() {
		s.room.Wait()
	}
	s.continueAt(s.state.Applied().Position)
	s.leader = r
}

// Follow has Append refuse, and fails what is pending.
func (s *Store) Follow() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.leader = nil
	s.room.Broadcast()
}

// flight is a batch on its way to a majority.
type flight struct {
	*batch
	agreed func() error
}

// proposeLoop is a replica's committer. A batch gathers while this node writes the one before, and does not wait for the others to.
func (s *Store) proposeLoop() {
	flights, spares := make(chan flight, format.MaxAhead), make(chan *batch, 2)
	defer close(flights)
	s.committer.Go(func() { s.answerLoop(flights, spares) })
	for {
		var spare *batch
		select {
		case spare = <-spares:
		default:
			spare = new(batch)
		}
		b := s.takeBatch(spare)
		if b == nil {
			return
		}
		flights <- flight{b, s.propose(b)}
	}
}

func (s *Store) propose(b *batch) (agreed func() error) {
	err := s.Err()
	if err == nil && b.leader == nil {
		err = ErrNotLeader
	}
	if err == nil {
		b.Finish()
		agreed = b.leader.Replicate(Proposal{format.Commit{Start: b.Start, Bytes: bytes.Clone(b.Bytes)}, b.mustSync})
		if !b.mustRoll {
			return agreed
		}
		if err = agreed(); err == nil {
			err = s.rollTail()
		}
	}
	return func() error { return err }
}

func (s *Store) rollTail() error {
	return s.changeTail(func() error {
		if len(s.held) > 0 || s.active.isEmpty() {
			return nil
		}
		return s.roll()
	})
}

// answerLoop calls the waiters, in log order. After a failure, all that was appended later has the wrong offsets, so it ends the lead.
func (s *Store) answerLoop(flights <-chan flight, spares chan<- *batch) {
	var failed Replicator
	var cause error
	for f := range flights {
		err := f.agreed()
		if err != nil {
			failed, cause = f.leader, err
			s.mu.Lock()
			if s.leader == failed {
				s.leader = nil
				s.room.Broadcast()
			}
			s.mu.Unlock()
		} else if f.leader == failed {
			err = cause
		}
		select {
		case spares <- s.answer(f.batch, err):
		default:
		}
	}
}
