// Package disk holds the store's dealings with the operating system: checked
// syncs, atomic files, the directory lock and free space.
package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// ErrLocked means that another open file holds the lock.
var ErrLocked = errors.New("locked")

// TempSuffix marks a file that WriteFile had not finished.
const TempSuffix = ".tmp"

// Locked is a directory that is open and locked.
type Locked struct{ *os.File }

// Close releases the lock, even while a child process that is being started has a copy of the descriptor.
func (l *Locked) Close() error {
	return errors.Join(syscall.Flock(int(l.Fd()), syscall.LOCK_UN), l.File.Close())
}

// Lock takes an exclusive lock on dir itself, so that a refusal writes
// nothing. Close, or the end of the process, releases it.
func Lock(dir string) (*Locked, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		f.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, ErrLocked
		}
		return nil, &fs.PathError{Op: "lock", Path: dir, Err: err}
	}
	return &Locked{f}, nil
}

// Writable reports why files cannot be made in dir, without making one.
func Writable(dir string) error {
	const writeAndSearch = 0x2 | 0x1
	return syscall.Access(dir, writeAndSearch)
}

// SyncDir makes the names in dir durable.
func SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// MakeDir creates dir and any missing parents, durably.
func MakeDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(filepath.Clean(dir))
	if err := MakeDir(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o750); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return SyncDir(parent)
}

// WriteFile replaces path durably: a crash leaves the old content or the new.
func WriteFile(path string, data []byte) error {
	f, err := os.OpenFile(path+TempSuffix, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o640)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Rename(f.Name(), path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// Remove deletes path, with all that is under it, durably. It need not exist.
func Remove(path string) error {
	return errors.Join(os.RemoveAll(path), SyncDir(filepath.Dir(path)))
}

// Map shows a file's content to use, without reading more of it than use does. It
// leaves out most of a hole at the end: that of an open log is hundreds of megabytes.
func Map(path string, use func([]byte) error) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if info.Size() == 0 {
		return use(nil)
	}
	data, err := syscall.Mmap(int(f.Fd()), 0, int(min(info.Size(), dataEnd(f, info.Size())+4096)), syscall.PROT_READ, syscall.MAP_SHARED)
	if err != nil {
		return &fs.PathError{Op: "mmap", Path: path, Err: err}
	}
	return errors.Join(use(data), syscall.Munmap(data))
}

// dataEnd is where f's last hole begins, or size if the file system does not say.
func dataEnd(f *os.File, size int64) (end int64) {
	for {
		data, err := f.Seek(end, unix.SEEK_DATA)
		if errors.Is(err, syscall.ENXIO) {
			return end
		} else if err == nil {
			end, err = f.Seek(data, unix.SEEK_HOLE)
		}
		if err != nil || end <= data {
			return size
		}
	}
}

// Free is the space that an unprivileged writer has left on f's file system.
func Free(f *os.File) (int64, error) {
	var st syscall.Statfs_t
	if err := syscall.Fstatfs(int(f.Fd()), &st); err != nil {
		return 0, &fs.PathError{Op: "statfs", Path: f.Name(), Err: err}
	}
	return int64(st.Bavail * uint64(st.Bsize)), nil
}

// Usage is the space that the files under dir take up. It counts blocks,
// because Badger's open files are sparse. Files that vanish count as nothing.
func Usage(dir string) int64 {
	var total int64
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			total += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
		return nil
	})
	return total
}

// Size is the capacity of dir's file system, or 0 if it cannot be measured.
func Size(dir string) int64 {
	var st syscall.Statfs_t
	if err := syscall.Statfs(dir, &st); err != nil {
		return 0
	}
	return int64(st.Blocks * uint64(st.Bsize))
}

// MaxOpenFiles is how many descriptors the process may have, or 0 if that is not known.
func MaxOpenFiles() int64 {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return 0
	}
	return int64(min(limit.Cur, 1<<31))
}
