package store

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store/disk"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store/format"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store/kv"
)

// A segment also ends at these counts, which bound the memory of its indexes
// and the number of its tables.
const (
	segmentMessages = 1 << 20
	segmentKeys     = 1 << 21
	segmentBlocks   = 1 << 18
)

// maxOpenSegments bounds the sealed segments that hold descriptors and mappings.
const maxOpenSegments = 128

// segment is a stretch of the log in a database of its own, so that retention
// can free it by removing a directory. It is written by one run of the broker,
// with its indexes in memory; sealing stores them and makes it read-only.
type segment struct {
	dir         string
	base        int64 // position
	end         atomic.Int64
	blocks      int           // the committer's count
	cut         bool          // recovery found a torn commit at its end
	sealed      atomic.Bool   // its indexes and summary are on disk
	settled     chan struct{} // closed once sealing has been tried
	size        atomic.Int64  // on disk, once sealed and measured
	parkedCount parkedCount   // guarded by Store.expireMu

	indexMu            sync.RWMutex
	index              *memoryIndex // nil once sealed
	oldest, newest     int64        // of its records' times
	began              int64        // when its first record of its own was stored
	parked, keyBuckets int          // set by sealing

	mu       sync.RWMutex // held for reading while db is in use
	db       *kv.DB       // nil while a sealed segment is not open
	gone     error        // why it cannot be opened again
	lastUsed atomic.Int64
}

func segmentDir(dataDir string, base int64) string {
	return filepath.Join(dataDir, logDir, fmt.Sprintf("%020d", base))
}

func (s *Store) newSegment(base int64) *segment {
	seg := &segment{
		dir:  segmentDir(s.opts.Dir, base),
		base: base, oldest: math.MaxInt64, index: new(memoryIndex), settled: make(chan struct{}),
	}
	seg.end.Store(base)
	return seg
}

func (s *Store) openForWriting(seg *segment) (err error) {
	seg.db, err = kv.Open(seg.dir, kv.Options{
		// With room for the indexes, so that Badger does not start a second file inside a commit.
		ValueLogBytes: max(s.opts.SegmentBytes, MaxEntryBytes) + 64<<20,
		SmallSyncs:    s.opts.SyncAlways,
		Logger:        s.opts.Logger,
	})
	return err
}

// startSegment makes a new active segment.
func (s *Store) startSegment(base int64) error {
	seg := s.newSegment(base)
	if err := s.openForWriting(seg); err != nil {
		return err
	}
	s.segments.add(seg)
	s.syncMu.Lock()
	s.active = seg
	s.syncMu.Unlock()
	return nil
}

func (seg *segment) isEmpty() bool { return seg.end.Load() == seg.base }

// isFull reports whether a commit of the given size belongs in a new segment.
func (seg *segment) isFull(o *Options, size int) bool {
	return !seg.isEmpty() && (seg.end.Load()-seg.base+int64(size) > o.SegmentBytes ||
		seg.index.messages >= segmentMessages || seg.index.keyCount >= segmentKeys || seg.blocks >= segmentBlocks ||
		seg.began != 0 && o.Now().UnixMilli()-seg.began >= o.SegmentAge.Milliseconds())
}

const blockPrefix = 'b'

func blockKey(position int64) []byte {
	return binary.BigEndian.AppendUint64(append(make([]byte, 0, 9), blockPrefix), uint64(position))
}

func (seg *segment) write(c *format.Commit) error {
	for position, block := range c.Blocks() {
		if err := seg.db.Set(blockKey(position), block); err != nil {
			return err
		}
		seg.blocks++
	}
	return seg.db.Commit()
}

func (seg *segment) usage() int64 {
	if size := seg.size.Load(); size > 0 {
		return size
	}
	sealed := seg.sealed.Load()
	size := disk.Usage(seg.dir)
	if sealed {
		seg.size.Store(size)
	}
	return size
}

// acquire returns the segment's database, which stays open until release.
func (s *Store) acquire(seg *segment) (*kv.DB, error) {
	for {
		seg.mu.RLock()
		if seg.db != nil {
			if now := s.segments.opens.Load(); seg.lastUsed.Load() != now {
				seg.lastUsed.Store(now)
			}
			return seg.db, nil
		}
		seg.mu.RUnlock()
		if err := s.openSealed(seg); err != nil {
			return nil, s.met(err)
		}
	}
}

func (seg *segment) release() { seg.mu.RUnlock() }

func (s *Store) openSealed(seg *segment) (err error) {
	s.closeIdleSegment()
	seg.mu.Lock()
	defer seg.mu.Unlock()
	if seg.db != nil || seg.gone != nil {
		return seg.gone
	}
	if seg.db, err = kv.Open(seg.dir, kv.Options{Mode: kv.ReadOnly, Logger: s.opts.Logger}); err == nil {
		seg.lastUsed.Store(s.segments.opens.Add(1))
	}
	return err
}

// closeIdleSegment makes room for one more open segment.
func (s *Store) closeIdleSegment() {
	var open []*segment
	for _, seg := range s.segments.all() {
		if seg.sealed.Load() && seg.lastUsed.Load() != 0 {
			open = append(open, seg)
		}
	}
	for len(open) >= maxOpenSegments {
		idle := slices.MinFunc(open, func(a, b *segment) int { return cmp.Compare(a.lastUsed.Load(), b.lastUsed.Load()) })
		if err := s.shut(idle, nil); err != nil {
			s.opts.Logger.Warn("could not close a segment", "dir", idle.dir, "error", err)
		}
		open = slices.DeleteFunc(open, func(seg *segment) bool { return seg == idle })
	}
}

// shut closes the segment's database. Unless gone is nil, later reads fail with it.
func (s *Store) shut(seg *segment, gone error) error {
	seg.mu.Lock()
	defer seg.mu.Unlock()
	if gone != nil {
		seg.gone = gone
	}
	db := seg.db
	if db == nil {
		return nil
	}
	seg.db = nil
	seg.lastUsed.Store(0)
	s.items.forget(db)
	return db.Close()
}

const removedSuffix = ".removed"

// remove deletes a segment. The rename comes first, so a crash leaves no half of one.
func (s *Store) remove(seg *segment) error {
	s.segments.drop(seg)
	if err := s.shut(seg, ErrExpired); err != nil {
		s.opts.Logger.Warn("could not close a segment before removing it", "error", err)
	}
	trash := seg.dir + removedSuffix
	// An empty segment's name is used again, so an earlier crash may have left this one.
	if err := errors.Join(os.RemoveAll(trash), os.Rename(seg.dir, trash)); err != nil {
		return err
	}
	return errors.Join(disk.SyncDir(filepath.Dir(trash)), os.RemoveAll(trash))
}

// segmentList is the segments, oldest first and without gaps.
type segmentList struct {
	mu    sync.RWMutex
	list  []*segment   // replaced, never changed, so readers may keep it
	opens atomic.Int64 // the clock for segment.lastUsed
}

func (l *segmentList) all() []*segment {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.list
}

func (l *segmentList) add(seg *segment) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.list = append(l.list, seg) // writes only past what any reader has
}

func (l *segmentList) drop(seg *segment) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.list = slices.DeleteFunc(slices.Clone(l.list), func(other *segment) bool { return other == seg })
}

// first is the position where the log now begins.
func (l *segmentList) first() int64 {
	if list := l.all(); len(list) > 0 {
		return list[0].base
	}
	return 0
}

// at returns the segment that holds position, or nil.
func (l *segmentList) at(position int64) *segment {
	list := l.all()
	i := sort.Search(len(list), func(i int) bool { return list[i].end.Load() > position })
	if i == len(list) || list[i].base > position {
		return nil
	}
	return list[i]
}
