package store

import (
	"errors"
	"sort"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/store/format"
)

// Record is a stored message. A parked one has offset 0.
type Record struct {
	Offset   int64
	Handle   int64
	StoredAt int64 // Unix milliseconds
	Payload  []byte
}

// Scan looks at up to limit index entries, beginning at from, and visits the
// messages that want accepts; a nil want takes all. A payload is valid only
// during its visit. If visit returns false, the scan stops before that message.
// next is the first offset that was not passed, also after an error. Only
// offsets that a repair has recorded as lost are passed unseen.
func (q *Queue) Scan(from int64, limit int, want func(offset int64, tag uint32) bool, visit func(Record) bool) (next int64, err error) {
	lowest, end := q.Range()
	if from < lowest {
		return from, ErrExpired
	}
	if from >= end {
		return from, nil
	}
	end = from + min(end-from, int64(limit))
	rd := q.store.newReader()
	defer rd.close()
	rd.paced = q.store.isLive()
	var r format.Record
	for next = q.pastLost(from); next < end; next = q.pastLost(next) {
		seg, entries, err := rd.entries(q, next)
		if err != nil {
			return next, err
		}
		for ; len(entries) > 0 && next < end && q.pastLost(next) == next; entries, next = entries[format.QueueEntrySize:], next+1 {
			if want != nil && !want(next, format.TagOf(entries)) {
				continue
			}
			if ahead := foresight * format.QueueEntrySize; ahead < len(entries) && next+foresight < end {
				q.store.items.foresee(format.PlaceOf(entries[ahead:], seg.base), len(rd.bytes))
			}
			place := format.PlaceOf(entries, seg.base)
			if err := rd.record(seg, place, &r); err != nil {
				return next, err
			}
			if r.Kind != format.Queued || r.Number != next || string(r.Name) != string(q.name) {
				return next, format.Damaged("the index of queue %s leads to another message at offset %d", q, next)
			}
			if !visit(Record{next, place.Position(), r.Time, r.Payload}) {
				return next, nil
			}
		}
	}
	return next, nil
}

// Search returns the offset of the first message stored at or after t, else
// max. Store times are whole milliseconds, and never go backward.
func (q *Queue) Search(t time.Time) (int64, error) {
	for {
		// Retention may take the span away in the middle of the search.
		if offset, err := q.search(t.UnixMilli()); !errors.Is(err, ErrExpired) {
			return offset, err
		}
	}
}

// bounds narrows a search to one span, without reading an index.
func (q *Queue) bounds(ms int64) (from, to int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	from, to = q.Range()
	i := sort.Search(len(q.spans), func(i int) bool { return q.spans[i].newest >= ms && q.spans[i].end > from })
	if i == len(q.spans) {
		return to, to
	}
	return min(to, max(from, q.spans[i].first)), min(to, q.spans[i].end)
}

func (q *Queue) search(ms int64) (offset int64, err error) {
	from, to := q.bounds(ms)
	rd := q.store.newReader()
	defer rd.close()
	// Each look brings in a run of entries, so most searches need only one.
	for probe := from; from < to; probe = from + (to-from)/2 {
		_, entries, err := rd.entries(q, probe)
		if err != nil {
			return 0, err
		}
		n := int(min(to-probe, int64(len(entries)/format.QueueEntrySize)))
		i := sort.Search(n, func(i int) bool { return format.TimeOf(entries[i*format.QueueEntrySize:]) >= ms })
		if i < n {
			to = probe + int64(i)
		}
		if i > 0 {
			from = probe + int64(i)
		}
	}
	return from, nil
}

// Age returns when the oldest and the newest message were stored, and how many
// bytes the whole log has grown since the oldest. All are zero for an empty queue.
func (q *Queue) Age() (oldest, newest time.Time, bytesSince int64) {
	rd := q.store.newReader()
	defer rd.close()
	for {
		q.mu.Lock()
		lowest, end := q.Range()
		lowest = q.pastLost(lowest)
		first, ok := q.spanAt(lowest)
		if !ok || lowest == end {
			q.mu.Unlock()
			return time.Time{}, time.Time{}, 0
		}
		newest = time.UnixMilli(q.spans[len(q.spans)-1].newest)
		q.mu.Unlock()

		seg, entries, err := rd.entries(q, lowest)
		if errors.Is(err, ErrExpired) {
			continue
		} else if err != nil {
			q.store.opts.Logger.Error("could not read a queue's index; its age is an estimate", "queue", q.String(), "error", err)
			return time.UnixMilli(first.newest), newest, q.store.recent.end() - first.seg.base
		}
		return time.UnixMilli(format.TimeOf(entries)), newest, q.store.recent.end() - format.PlaceOf(entries, seg.base).Position()
	}
}

// spanAt returns the span that holds offset. The caller holds q.mu.
func (q *Queue) spanAt(offset int64) (span, bool) {
	i := sort.Search(len(q.spans), func(i int) bool { return q.spans[i].end > offset })
	if i == len(q.spans) || q.spans[i].first > offset {
		return span{}, false
	}
	return q.spans[i], true
}
