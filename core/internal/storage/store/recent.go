package store

import (
	"slices"
	"sync"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store/format"
)

const (
	recentPage  = 256 << 10
	recentPages = 32
)

// recentBytes is a ring with the last 8 MiB of the log, from which consumers
// that keep up are served. Its pages are allocated as the log first reaches them.
type recentBytes struct {
	mu       sync.RWMutex
	from, to int64 // positions
	pages    [recentPages][]byte
}

func (r *recentBytes) end() int64 {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.to
}

func (r *recentBytes) add(b []byte) {
	for len(b) > 0 {
		r.mu.Lock()
		page := &r.pages[r.to/recentPage%recentPages]
		if *page == nil {
			*page = make([]byte, recentPage)
		}
		n := copy((*page)[r.to%recentPage:], b)
		r.to += int64(n)
		r.from = max(r.from, r.to-recentPage*recentPages)
		r.mu.Unlock()
		b = b[n:]
	}
}

// record copies the record at position into the empty dst, if the ring still has it. Of one that is over most, it gives only the size.
func (r *recentBytes) record(dst []byte, position int64, most int) (_ []byte, size int, ok bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if position < r.from {
		return dst, 0, false
	}
	dst = r.read(dst, position, position+format.RecordHeader)
	if size = format.RecordSize(dst); size <= most {
		dst = r.read(slices.Grow(dst, max(size-len(dst), 0)), position+format.RecordHeader, position+int64(size))
	}
	return dst, size, true
}

func (r *recentBytes) read(dst []byte, from, to int64) []byte {
	for to = min(to, r.to); from < to; {
		part := r.pages[from/recentPage%recentPages][from%recentPage:]
		part = part[:min(int64(len(part)), to-from)]
		dst = append(dst, part...)
		from += int64(len(part))
	}
	return dst
}
