package store

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store/disk"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store/format"
)

const (
	raftFile = "RAFT" // a replica's identity, term and vote; the store only keeps it
	heldFile = "HELD" // the held commits, between the segment that has ended before them and the next
)

// ErrReplica means that a replica's directory was taken for a single broker's.
var ErrReplica = errors.New("belongs to a node of a replicated broker")

// ReadRaft returns what SaveRaft last saved, or nil.
func (s *Store) ReadRaft() ([]byte, error) { return readRaft(s.opts.Dir) }

func readRaft(dir string) ([]byte, error) {
	path := filepath.Join(dir, raftFile)
	b, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	content, ok := format.Verify(b)
	if !ok {
		return nil, format.Damaged("%s fails its checksum", path)
	}
	return content, nil
}

// SaveRaft replaces the replica's own state, durably. From then on the directory opens only as a replica's.
func (s *Store) SaveRaft(content []byte) error {
	return s.changeTail(func() error { return saveRaft(s.opts.Dir, content) })
}

func saveRaft(dir string, content []byte) error {
	return disk.WriteFile(filepath.Join(dir, raftFile), format.Protect(content))
}

// LeaveRaft makes the directory a single broker's, whose first start fences every group. Only Close may follow.
func (s *Store) LeaveRaft() error {
	if err := s.Release(math.MaxUint64); err != nil { // they may have been acknowledged
		return err
	}
	if err := errors.Join(s.MarkMayHaveLost(), s.checkpoint()); err != nil {
		return err
	}
	return errors.Join(disk.Remove(filepath.Join(s.opts.Dir, damagedFile)), disk.Remove(filepath.Join(s.opts.Dir, raftFile)))
}

// IsReplica reports whether dir is the data directory of a replica.
func IsReplica(dir string) bool { return exists(filepath.Join(dir, raftFile)) }

// cureOf says what to do about damage in dir.
func cureOf(dir string) string {
	if IsReplica(dir) {
		return "the other nodes have sound copies, and this one copies theirs as it runs. If it cannot, run \"broker cluster replace NAME --execute\" on one of them, and start this node with an empty data directory"
	}
	return "\"broker verify\" lists all damage, and \"broker repair\" shows what can be kept"
}

// saveHeld saves the held commits, before their segment is sealed without them.
func (s *Store) saveHeld() error {
	if len(s.held) == 0 {
		return nil
	}
	start := s.held[0].Start
	// A crash in restoreHeld leaves the file with more of them than the segment has.
	saved, err := readHeld(s.opts.Dir)
	if err == nil && (len(saved) <= len(s.held) || saved[0].Start != start) {
		var content []byte
		for _, h := range s.held {
			content = append(content, h.Bytes...)
		}
		err = disk.WriteFile(filepath.Join(s.opts.Dir, heldFile), content)
	}
	if err != nil {
		return err
	}
	if s.status != nil {
		s.status.synced = start
		return s.status.save()
	}
	last, err := readStatus(s.opts.Dir)
	if err != nil {
		return err
	}
	last.synced = min(last.synced, start)
	return disk.WriteFile(filepath.Join(s.opts.Dir, statusName), last.append(nil))
}

// readHeld returns the commits that were set aside.
func readHeld(dir string) (held []Held, err error) {
	path := filepath.Join(dir, heldFile)
	b, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for err == nil && (len(b) > 0 || held == nil) {
		var h Held
		if h.Commit, h.Stamp, err = format.FirstCommit(b); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		held, b = append(held, h), b[len(h.Bytes):]
	}
	return held, err
}

// restoreHeld writes the commits that were set aside into the new active segment.
func (s *Store) restoreHeld() error {
	saved, err := readHeld(s.opts.Dir)
	if s.held = nil; saved == nil {
		return err
	}
	for _, h := range saved {
		if h.Start == s.written.Load() {
			if s.held, err = append(s.held, h), s.write(&h.Commit); err != nil {
				return err
			}
		}
	}
	if err := s.sync(); err != nil {
		return err
	}
	return disk.Remove(filepath.Join(s.opts.Dir, heldFile))
}
