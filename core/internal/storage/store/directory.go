package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store/disk"
)

// What a data directory holds.
const (
	formatFile = "FORMAT"
	statusName = "STATUS"
	logDir     = "log"
	stateDir   = "state"
)

// claimDir locks the data directory, and makes sure that it is ours, or makes it
// so. Whenever it refuses, it has changed nothing.
func (s *Store) claimDir() (err error) {
	dir := s.opts.Dir
	if err := disk.MakeDir(dir); err != nil {
		return fmt.Errorf("cannot be created: %w", err)
	}
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return errors.New("is a file, not a directory")
	}
	if !s.offline {
		if s.lock, err = lockDir(dir); err != nil {
			return err
		}
	}
	level, err := readLevel(dir, s.opts.NewestLevel)
	s.level.Store(int64(level))
	fresh := errors.Is(err, fs.ErrNotExist)
	if fresh {
		err = checkUnused(dir)
	}
	if err != nil {
		return err
	}
	if !s.opts.Replica && IsReplica(dir) {
		return fmt.Errorf("%w; put [replication] back, or, if the other nodes are lost for good, see \"broker cluster recover\"", ErrReplica)
	}
	if err := disk.Writable(dir); err != nil {
		return fmt.Errorf("is not writable: %w", err)
	}
	if err := s.checkSpace(largeWrite, lastReserve/2); err != nil {
		return err
	}
	if fresh {
		return s.setLevel(Level1)
	}
	return s.finishInstall()
}

func lockDir(dir string) (*disk.Locked, error) {
	lock, err := disk.Lock(dir)
	if errors.Is(err, disk.ErrLocked) {
		return nil, fmt.Errorf("%w; stop that one, or choose another directory", ErrInUse)
	}
	return lock, err
}

// checkUnused accepts only what an otherwise empty directory or volume tends to hold.
func checkUnused(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		switch e.Name() {
		case "lost+found", ".DS_Store", ".gitkeep", ".gitignore", ".keep", formatFile + disk.TempSuffix:
		default:
			return fmt.Errorf("%w: it holds %q but no %s file; choose an empty directory", ErrForeign, e.Name(), formatFile)
		}
	}
	return err
}
