package store

import (
	"context"
	"errors"
	"io"
	"path/filepath"
)

// Mending is a snapshot that has been received, and is being brought level with the damaged store that it is to replace.
// Positions are the same on every node, so it takes that store's own later commits. The node then loses none that it has acknowledged.
type Mending struct {
	old, fresh *Store
	lock       io.Closer
}

// Mend opens the snapshot that s has received, and must have applied all of. Close the result in the end.
func (s *Store) Mend() (*Mending, error) {
	o := s.opts
	o.Dir = filepath.Join(o.Dir, incomingDir)
	lock, err := lockDir(o.Dir)
	if err != nil {
		return nil, err
	}
	fresh, err := openLocked(o, lock)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return &Mending{s, fresh, lock}, nil
}

// CatchUp copies the commits that have been shown since the snapshot. More may arrive meanwhile.
func (m *Mending) CatchUp(ctx context.Context) error {
	for m.fresh.Applied() < m.old.Applied() && ctx.Err() == nil {
		commit, stamp, err := m.old.ReadCommit(m.fresh.Applied())
		if err == nil {
			err = errors.Join(m.fresh.Hold(commit, stamp.Term, stamp.Index), m.fresh.Release(stamp.Index))
		}
		if err != nil {
			return err
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return m.fresh.sync()
}

// Finish copies the rest, and what is held. Only the goroutine that drives Raft may call it, and Install comes next.
func (m *Mending) Finish(ctx context.Context) error {
	if err := m.CatchUp(ctx); err != nil {
		return err
	}
	if m.fresh.Applied() != m.old.Applied() {
		return errors.New("the snapshot is ahead of this node's log")
	}
	for _, h := range m.old.held {
		if err := m.fresh.Hold(h.Bytes, h.Term, h.Index); err != nil {
			return err
		}
	}
	if m.old.Recovery().MayHaveLost {
		if err := m.fresh.MarkMayHaveLost(); err != nil {
			return err
		}
	}
	return m.fresh.Close()
}

// Close leaves the snapshot to Install or Discard.
func (m *Mending) Close() {
	_ = m.fresh.Close() // Finish has said how that went, if it matters
	m.lock.Close()
}

// Unopened is a replica's data directory that is locked, but not open, as its data may be too damaged for that.
type Unopened struct {
	io.Closer
	Raft []byte // as ReadRaft gives it
	opts Options
}

// LockUnopened fails if the node's Raft state is damaged too.
func LockUnopened(o Options) (*Unopened, error) {
	if err := o.fill(); err != nil {
		return nil, err
	}
	lock, err := lockDir(o.Dir)
	if err != nil {
		return nil, err
	}
	raft, err := readRaft(o.Dir)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return &Unopened{lock, raft, o}, nil
}

// NewestLevel is Store.NewestLevel.
func (u *Unopened) NewestLevel() int { return u.opts.NewestLevel }

// Install is Store.Install, and leaves the rest of that to the next Open.
func (u *Unopened) Install(raft []byte) error {
	own, err := readLevel(u.opts.Dir, u.opts.NewestLevel)
	if err != nil {
		return err
	}
	level, err := prepareIncoming(&u.opts, raft)
	if err == nil {
		err = writeLevel(u.opts.Dir, max(own, level))
	}
	if err != nil {
		return err
	}
	return commitIncoming(&u.opts)
}
