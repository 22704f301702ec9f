package store

// What a connection's goroutine may call, since it must never wait for the bucket. Queue.ScanReady belongs with these.

// Unwatched is for a read that may not wait, and whose client will ask again by itself.
var Unwatched Watcher = unwatched{}

type unwatched struct{}

func (unwatched) Wake() {}

// ReadReady is Read, but fails with ErrFetching instead of waiting for the bucket, and wakes fetched when to try again.
func (s *Store) ReadReady(handle int64, fetched Watcher) (Record, error) {
	return s.read(handle, "", fetched, nil)
}

// InLog reports whether the log reaches back to a handle.
func (s *Store) InLog(handle int64) bool { return handle >= s.segments.first() }

// BeginsWith reports whether the message at offset 0 is still kept, and has a handle.
func (q *Queue) BeginsWith(handle int64) bool {
	_, first, err := q.locate(0)
	return err == nil && first == handle
}

// InBucket reports whether a message of q is in the bucket.
func (q *Queue) InBucket() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.runs[remote]) > 0
}
