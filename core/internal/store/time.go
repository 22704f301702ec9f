package store

import (
	"errors"
	"sort"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/store/format"
)

// TimeAt returns when the message at offset was stored, from the index alone.
// It is zero if the queue does not hold that message, or its index cannot be read.
func (q *Queue) TimeAt(offset int64) time.Time {
	if lowest, end := q.Range(); offset < lowest || offset >= end {
		return time.Time{}
	}
	rd := q.store.newReader()
	defer rd.close()
	_, entries, err := rd.entries(q, offset)
	if err != nil {
		return time.Time{}
	}
	return time.UnixMilli(format.TimeOf(entries))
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
