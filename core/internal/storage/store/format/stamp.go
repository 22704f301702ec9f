package format

// MaxAhead is the most that Stamp.Ahead can be.
const MaxAhead = 7

// Stamp is what a leader writes into each block of a commit that it replicates.
// A single node leaves it zero.
type Stamp struct {
	Term, Index uint64 // of the Raft entry that the commit is
	Sync        bool   // every node must sync it, whatever its mode
	Begins      bool   // it is the first of a segment
	Ahead       int    // all but this many of the commits before it were agreed when it was proposed; 0 below Level3
}

// SetStamp stamps a finished commit.
func (c *Commit) SetStamp(s Stamp) {
	flags := byte(s.Ahead << aheadShift)
	if s.Sync {
		flags |= syncBlock
	}
	if s.Begins {
		flags |= firstBlock
	}
	for position, b := range c.Blocks() {
		be.PutUint64(b[17:], s.Term)
		be.PutUint64(b[25:], s.Index)
		putHeader(b, position, int64(len(b)), b[8]|flags)
	}
}

// StampOf reads the stamp of the block with which b begins, and where in the log that block lies.
func StampOf(b []byte) (s Stamp, from, to int64, err error) {
	h, ok := readHeader(b)
	if !ok {
		return s, 0, 0, Damaged("a block's header is unreadable")
	}
	s = Stamp{be.Uint64(b[17:]), be.Uint64(b[25:]), h.flags&syncBlock != 0, h.flags&firstBlock != 0, int(h.flags >> aheadShift)}
	return s, h.position, h.position + h.size, nil
}

// ParseCommit checks that b is exactly one commit, and returns it. The commit aliases b.
func ParseCommit(b []byte) (Commit, Stamp, error) {
	c, stamp, err := FirstCommit(b)
	if err == nil && len(c.Bytes) < len(b) {
		return Commit{}, stamp, Damaged("the block at log position %d is unreadable", c.End())
	}
	return c, stamp, err
}

// FirstCommit checks the commit with which b begins, and returns it. The commit aliases b.
func FirstCommit(b []byte) (Commit, Stamp, error) {
	stamp, start, _, err := StampOf(b)
	if err != nil {
		return Commit{}, stamp, err
	}
	at := 0
	for last := false; !last; {
		position := start + int64(at)
		h, ok := readHeader(b[at:])
		if !ok || h.isGap() || h.position != position || h.size > int64(len(b)-at) {
			return Commit{}, stamp, Damaged("the block at log position %d is unreadable", position)
		}
		if err := checkRecords(b[at:at+int(h.size)], position); err != nil {
			return Commit{}, stamp, err
		}
		at, last = at+int(h.size), h.flags&lastBlock != 0
	}
	return Commit{Start: start, Bytes: b[:at:at]}, stamp, nil
}
