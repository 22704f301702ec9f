package store

import "github.com/tidemarkmq/tidemark/core/internal/storage/store/format"

// A leader reads its commits back from the log, for a follower that is behind.

// stampAt returns the stamp of the block that holds position, and where that block lies.
func (s *Store) stampAt(position int64) (stamp Stamp, from, to int64, err error) {
	seg := s.segments.at(position)
	if seg == nil {
		return stamp, 0, 0, ErrExpired
	}
	db, err := s.acquire(seg)
	if err != nil {
		return stamp, 0, 0, err
	}
	defer seg.release()
	cursor := db.Cursor(true, true)
	defer cursor.Close()
	if err := cursor.Seek(blockKey(position)); err != nil {
		return stamp, 0, 0, s.met(err)
	}
	if stamp, from, to, err = format.StampOf(cursor.Value); err == nil && (from > position || to <= position) {
		err = format.Damaged("the block at log position %d is missing", position)
	}
	return stamp, from, to, s.met(err)
}

// LastIndex is that of the last commit shown, or 0 if none begins at or after from.
func (s *Store) LastIndex(from int64) (uint64, error) {
	end := s.Applied()
	if end <= from {
		return 0, nil
	}
	stamp, _, _, err := s.stampAt(end - 1)
	return stamp.Index, err
}

// FindCommit returns the position of the first commit, from a position on, that has
// the given index or a higher one. That is a later one if retention has taken it.
func (s *Store) FindCommit(index uint64, from int64) (int64, error) {
	from, to := max(from, s.segments.first()), s.Applied()
	for from < to {
		stamp, start, end, err := s.stampAt(from + (to-from)/2)
		switch {
		case err != nil:
			return 0, err
		case stamp.Index < index:
			from = end
		default:
			to = start
		}
	}
	return from, nil
}

// ReadCommit returns a copy of the shown commit that begins at position.
func (s *Store) ReadCommit(position int64) ([]byte, Stamp, error) {
	seg := s.segments.at(position)
	if seg == nil {
		return nil, Stamp{}, ErrExpired
	}
	c := format.Commit{Start: position}
	for last := false; !last; {
		err := s.readBlock(seg, c.End(), func(block []byte) (err error) {
			last, err = c.AddBlock(block)
			return err
		})
		if err != nil {
			return nil, Stamp{}, s.met(err)
		}
	}
	stamp, _, _, err := format.StampOf(c.Bytes)
	return c.Bytes, stamp, err
}
