package store

import (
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
