package store

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store/disk"
)

// A snapshot is a backup that a replica restores inside its own data directory,
// and then puts in the place of what it had.
const (
	incomingDir = "incoming"
	readySuffix = ".ready" // it is whole, and a start finishes installing it
)

// Snapshot writes a backup whose log ends where end says. It calls end once, and wants a position that has been applied by then.
// It fails unless it has all that is kept, since it may replace another node's data.
func (s *Store) Snapshot(w io.Writer, end func() (int64, error)) error {
	return s.backUp(w, func() (int64, error) {
		if err := s.checkArchived(); err != nil {
			return 0, err
		}
		return end()
	})
}

// Receive stores a snapshot beside the data in o.Dir, which stays in use.
func Receive(ctx context.Context, o Options, r io.Reader, progress Progress) error {
	if err := Discard(o); err != nil {
		return err
	}
	o.Dir, o.Replica = filepath.Join(o.Dir, incomingDir), false
	_, err := restoreInto(ctx, o, r, progress, false)
	return err
}

// Discard removes a snapshot that has not been installed.
func Discard(o Options) error { return os.RemoveAll(filepath.Join(o.Dir, incomingDir)) }

// Install closes s, replaces its data with the snapshot received and its Raft
// state with raft, all or nothing, and opens the result.
func (s *Store) Install(raft []byte) (*Store, error) {
	level, err := prepareIncoming(&s.opts, raft)
	if err == nil {
		err = s.setLevel(max(level, s.Level()))
	}
	if err != nil {
		return nil, err
	}
	if err := s.Close(); err != nil && !s.IsDamaged() { // damage may well keep it from closing cleanly
		return nil, err
	}
	if err := commitIncoming(&s.opts); err != nil {
		return nil, err
	}
	return Open(s.opts)
}

// prepareIncoming completes the snapshot received, and gives its format level.
func prepareIncoming(o *Options, raft []byte) (level int, err error) {
	incoming := filepath.Join(o.Dir, incomingDir)
	if level, err = readLevel(incoming, o.NewestLevel); err != nil {
		return 0, err
	}
	// With no directory of archive files to take its place, the old one would stay.
	return level, errors.Join(disk.MakeDir(filepath.Join(incoming, archiveDir)), saveRaft(incoming, raft))
}

// commitIncoming is the moment from which the snapshot counts, and the old data does not.
func commitIncoming(o *Options) error {
	incoming := filepath.Join(o.Dir, incomingDir)
	return move(incoming, incoming+readySuffix)
}

// finishInstall may be interrupted at any point, and run again.
func (s *Store) finishInstall() error {
	dir := s.opts.Dir
	ready := filepath.Join(dir, incomingDir+readySuffix)
	if !exists(ready) {
		return Discard(s.opts)
	}
	if exists(filepath.Join(ready, raftFile)) { // after that, the held commits are the snapshot's
		if err := errors.Join(disk.Remove(filepath.Join(dir, heldFile)), disk.Remove(filepath.Join(dir, damagedFile))); err != nil {
			return err
		}
	}
	for _, name := range []string{logDir, archiveDir, stateDir, statusName, repairsFile, raftFile, heldFile} {
		if from, to := filepath.Join(ready, name), filepath.Join(dir, name); exists(from) {
			if err := os.RemoveAll(to); err != nil {
				return err
			}
			if err := move(from, to); err != nil {
				return err
			}
		}
	}
	return disk.Remove(ready)
}
