package store

import (
	"errors"
	"io/fs"
	"os"
	"sync"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store/disk"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store/format"
)

// Opening a local archive file costs more than looking a key up in it, so one that has been read stays open.
// Such files take no more than one in descriptorShare of the process's descriptors. Any others are opened for each read.
const descriptorShare = 8

// descriptor is that of a local file, if it has one.
type descriptor struct {
	mu     sync.Mutex
	open   *os.File
	closed bool // for good
}

var maxDescriptors = disk.MaxOpenFiles() / descriptorShare

// openFile opens a local file. Unless it is kept, the caller closes it.
func (s *Store) openFile(f *file) (opened *os.File, kept bool, err error) {
	d := &f.descriptor
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.open != nil {
		return d.open, true, nil
	}
	if opened, err = os.Open(s.pathOf(f.ID)); errors.Is(err, fs.ErrNotExist) {
		return nil, false, format.Damaged("archive file %s is missing", f.ID)
	} else if err != nil || d.closed || s.openFiles.Load() >= maxDescriptors {
		return opened, false, err
	}
	d.open = opened
	s.openFiles.Add(1)
	return opened, true, nil
}

// closeFile gives up the descriptor of a file that is gone. Reads that are using it fail.
func (s *Store) closeFile(f *file) {
	d := &f.descriptor
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed = true; d.open != nil {
		d.open.Close()
		d.open = nil
		s.openFiles.Add(-1)
	}
}
