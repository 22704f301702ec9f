package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tidemarkmq/tidemark/core/internal/store/disk"
	"github.com/tidemarkmq/tidemark/core/internal/store/format"
)

// What a data directory holds.
const (
	formatFile = "FORMAT"
	statusName = "STATUS"
	logDir     = "log"
	stateDir   = "state"

	formatLabel   = "tidemark data format "
	formatVersion = 1
)

// claim locks the data directory, and makes sure that it is ours, or makes it
// so. Whenever it refuses, it has changed nothing.
func (s *Store) claim() (err error) {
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
	text, err := os.ReadFile(filepath.Join(dir, formatFile))
	fresh := errors.Is(err, fs.ErrNotExist)
	if fresh {
		err = checkUnused(dir)
	} else if err == nil {
		err = checkFormat(string(text))
	}
	if err != nil {
		return err
	}
	if !s.opts.Replica && IsReplica(dir) {
		return fmt.Errorf("%w; put [replication] back, or, if the other nodes are lost for good, see `broker cluster recover`", ErrReplica)
	}
	if err := disk.Writable(dir); err != nil {
		return fmt.Errorf("is not writable: %w", err)
	}
	if err := s.checkSpace(largeWrite, lastReserve/2); err != nil {
		return err
	}
	if fresh {
		return writeFormat(dir)
	}
	return s.finishInstall()
}

func lockDir(dir string) (*os.File, error) {
	lock, err := disk.Lock(dir)
	if errors.Is(err, disk.ErrLocked) {
		return nil, fmt.Errorf("%w; stop that one, or choose another directory", ErrInUse)
	}
	return lock, err
}

func writeFormat(dir string) error {
	return disk.WriteFile(filepath.Join(dir, formatFile), fmt.Appendf(nil, "%s%d\n", formatLabel, formatVersion))
}

func checkFormat(text string) error {
	number, ours := strings.CutPrefix(strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")), formatLabel)
	version, err := strconv.Atoi(number)
	if !ours || err != nil || version < 1 {
		return fmt.Errorf("%w: its %s file does not name a Tidemark format", ErrForeign, formatFile)
	}
	if version > formatVersion {
		return fmt.Errorf("%w (version %d, and this broker reads up to %d); use a newer broker", ErrNewerFormat, version, formatVersion)
	}
	return nil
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

// status is what one run of the broker tells the next.
type status struct {
	// synced is a position up to which the log is known to be durable. Whatever
	// is unreadable before it is damage; after it, a torn tail. It is written
	// after each sync and not itself synced, so it may lag but never leads.
	synced int64
	flags  byte
	cache  string // disk.CacheID
}

const (
	running      = 1 << iota // the run has not closed the store
	acksUnsynced             // it shows messages before they are durable
	afterLoss                // MayHaveLost is true, and no broker has acted on that yet
)

func (st status) append(dst []byte) []byte {
	dst = append(binary.BigEndian.AppendUint64(dst, uint64(st.synced)), st.flags)
	return format.Protect(append(dst, st.cache...))
}

func readStatus(dir string) (status, error) {
	path := filepath.Join(dir, statusName)
	b, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if exists(filepath.Join(dir, logDir)) {
			return status{}, format.Damaged("%s is missing", path)
		}
		return status{}, nil
	} else if err != nil {
		return status{}, err
	}
	b, ok := format.Verify(b)
	if !ok || len(b) < 9 {
		return status{}, format.Damaged("%s fails its checksum", path)
	}
	return status{decodeNumber(b), b[8], string(b[9:])}, nil
}

// statusFile rewrites the status in place. It is far smaller than a sector, so
// a power cut cannot tear it.
type statusFile struct {
	status
	file   *os.File
	buffer []byte
}

func createStatus(dir string, st status) (*statusFile, error) {
	path := filepath.Join(dir, statusName)
	if err := disk.WriteFile(path, st.append(nil)); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return nil, err
	}
	return &statusFile{status: st, file: file}, nil
}

func (f *statusFile) noteSynced(position int64) error {
	f.synced = position
	return f.write()
}

func (f *statusFile) write() error {
	f.buffer = f.append(f.buffer[:0])
	_, err := f.file.WriteAt(f.buffer, 0)
	return err
}

// drop clears flags, durably.
func (f *statusFile) drop(flags byte) error {
	f.flags &^= flags
	return f.save()
}

func (f *statusFile) save() error { return errors.Join(f.write(), disk.SyncData(f.file)) }

func (f *statusFile) markClean() error { return f.drop(running | acksUnsynced) }
