package store

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store/archive"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store/disk"
)

// Space is freed only from the log's beginning. So before a segment goes, each node copies what its queues still keep
// to archive files of its own. Those in the directory are all that there are. A crash may leave a
// message in two places, which does no harm. The files in the bucket are the same for all nodes, and are listed in the state.

const archiveDir = "archive"

// place says where an archive file is.
type place int

const (
	local place = iota
	remote
)

// file is an archive file.
type file struct {
	*archive.Head
	place          place
	oldest, newest int64       // of its runs
	gone           atomic.Bool // it has been replaced, or is no longer needed
	// damage is why it could not be copied. It is then left as it is.
	damage     atomic.Pointer[error]
	descriptor descriptor
}

// run is a range of a queue's offsets in a file.
type run struct {
	*archive.Run
	file *file
}

// fileTable has the archive files.
type fileTable struct {
	mu   sync.RWMutex
	list []*file // newest first; replaced, never changed, so readers may keep it
}

func (t *fileTable) all() []*file {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.list
}

func (t *fileTable) in(p place) []*file {
	return slices.DeleteFunc(slices.Clone(t.all()), func(f *file) bool { return f.place != p })
}

func (s *Store) pathOf(id archive.ID) string {
	return filepath.Join(s.opts.Dir, archiveDir, id.String())
}

// addFiles shows files to readers.
func (s *Store) addFiles(p place, heads ...*archive.Head) {
	var files []*file
	for _, h := range heads {
		f := &file{Head: h, place: p, oldest: 1<<63 - 1}
		for i := range h.Runs {
			r, q := &h.Runs[i], s.queueNamed(h.Runs[i].Queue)
			r.Queue, f.oldest, f.newest = q.name, min(f.oldest, r.Oldest), max(f.newest, r.Newest)
			q.mu.Lock()
			at := sort.Search(len(q.runs[p]), func(i int) bool { return q.runs[p][i].First > r.First })
			q.runs[p] = slices.Insert(q.runs[p], at, run{r, f})
			q.mu.Unlock()
		}
		files = append(files, f)
	}
	s.files.mu.Lock()
	defer s.files.mu.Unlock()
	s.files.list = slices.SortedFunc(slices.Values(append(files, s.files.list...)), func(a, b *file) int {
		return cmp.Or(cmp.Compare(b.To, a.To), cmp.Compare(a.place, b.place))
	})
}

// dropFiles hides files from readers. One that finds such a file missing looks again.
func (s *Store) dropFiles(files ...*file) {
	queues := map[*Queue]place{}
	for _, f := range files {
		f.gone.Store(true)
		s.closeFile(f)
		for i := range f.Runs {
			queues[s.queueNamed(f.Runs[i].Queue)] = f.place
		}
	}
	for q, p := range queues {
		q.mu.Lock()
		q.runs[p] = slices.DeleteFunc(q.runs[p], func(r run) bool { return r.file.gone.Load() })
		q.mu.Unlock()
	}
	s.files.mu.Lock()
	defer s.files.mu.Unlock()
	s.files.list = slices.DeleteFunc(slices.Clone(s.files.list), func(f *file) bool { return f.gone.Load() })
}

// deleteFiles removes local files.
func (s *Store) deleteFiles(files ...*file) (err error) {
	if len(files) == 0 {
		return nil
	}
	if err := s.sync(); err != nil { // or a power cut could undo the deletion of a topic, and leave it without its messages
		return err
	}
	s.dropFiles(files...)
	for _, f := range files {
		if removed := os.Remove(s.pathOf(f.ID)); !errors.Is(removed, fs.ErrNotExist) {
			err = errors.Join(err, removed)
		}
	}
	return errors.Join(err, disk.SyncDir(filepath.Join(s.opts.Dir, archiveDir)))
}

// loadFiles reads the head of each local file, and removes those that were never finished.
func (s *Store) loadFiles() error {
	dir := filepath.Join(s.opts.Dir, archiveDir)
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var heads []*archive.Head
	for _, e := range entries {
		name, unfinished := strings.CutSuffix(e.Name(), disk.TempSuffix)
		switch id, ours := archive.ParseID(name); {
		case !ours:
		case unfinished:
			if err := os.Remove(filepath.Join(dir, e.Name())); err != nil {
				return err
			}
		default:
			h, err := readHead(s.pathOf(id), id)
			if err != nil {
				return err
			}
			for _, r := range h.Runs { // in case a repair has lost the state
				q := s.queueNamed(r.Queue)
				q.reached = max(q.reached, r.End)
			}
			heads = append(heads, h)
		}
	}
	slices.SortFunc(heads, func(a, b *archive.Head) int { return cmp.Compare(a.From, b.From) })
	s.addFiles(local, heads...)
	return nil
}

func readHead(path string, id archive.ID) (*archive.Head, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	return archive.ReadHead(f, id, info.Size())
}

// runIn gives a run in one place that has offset. The caller holds q.mu.
func (q *Queue) runIn(p place, offset int64) (run, bool) {
	runs := q.runs[p]
	for i := sort.Search(len(runs), func(i int) bool { return runs[i].First > offset }) - 1; i >= 0; i-- {
		if runs[i].End > offset {
			return runs[i], true
		}
	}
	return run{}, false
}

// runAt gives a run that has offset, a local one if it can. The caller holds q.mu.
func (q *Queue) runAt(offset int64) (run, bool) {
	if r, ok := q.runIn(local, offset); ok {
		return r, true
	}
	return q.runIn(remote, offset)
}

// pastRuns gives the first offset from this one on that no run in one of places has.
func (q *Queue) pastRuns(offset int64, places ...place) int64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	for before := int64(-1); before != offset; {
		before = offset
		for _, p := range places {
			if r, ok := q.runIn(p, offset); ok {
				offset = r.End
			}
		}
	}
	return offset
}

// logStart is the offset from which q's messages are in the log. The caller holds q.mu.
func (q *Queue) logStart() int64 {
	if len(q.spans) == 0 {
		return q.max.Load()
	}
	return q.spans[0].first
}

func (q *Queue) isArchived(offset int64) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return offset < q.logStart()
}
