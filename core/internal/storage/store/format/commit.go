package format

import "iter"

const (
	// BlockHeader is the size of a block without its records: checksum (4),
	// size (4), flags (1), position (8), Raft term (8) and Raft index (8).
	// A single node leaves the last two zero.
	BlockHeader = 33
	// BlockTarget is the most that a block holds, unless it has only one record.
	BlockTarget = 32 << 10

	lastBlock  = 1 // flag: this block completes its commit
	gapBlock   = 2 // flag: it is only a header, and its size is that of a stretch that repair gave up
	syncBlock  = 4 // flag: Stamp.Sync
	firstBlock = 8 // flag: Stamp.Begins
	aheadShift = 4 // the flags from here on are Stamp.Ahead
	allFlags   = lastBlock | gapBlock | syncBlock | firstBlock | MaxAhead<<aheadShift
)

// Place is where a record is: the position of its block, and how far into it.
type Place struct {
	Block int64
	At    uint16
}

// Position is the record's own position in the log.
func (p Place) Position() int64 { return p.Block + int64(p.At) }

// Commit is a run of blocks that is kept or lost as a whole. Its bytes are
// always sound: they were made by Add or checked by AddBlock.
type Commit struct {
	Start int64 // the position of Bytes[0]
	Bytes []byte
	open  int   // where the block that Add is filling begins
	gap   int64 // if not 0, the commit is a gap of this length, and has no bytes
}

// Reset empties c, to begin at start.
func (c *Commit) Reset(start int64) { *c = Commit{Start: start, Bytes: c.Bytes[:0]} }

// End is the position after c.
func (c *Commit) End() int64 { return c.Start + int64(len(c.Bytes)) + c.gap }

// Add appends r and returns its position, which a Parked record also takes as its Number.
func (c *Commit) Add(r *Record) int64 {
	if len(c.Bytes) == 0 || len(c.Bytes)-c.open+r.Size() > BlockTarget {
		c.closeBlock(0)
		c.open = len(c.Bytes)
		var header [BlockHeader]byte
		c.Bytes = append(c.Bytes, header[:]...)
	}
	position := c.End()
	if r.Kind == Parked {
		r.Number = position
	}
	c.Bytes = r.Append(c.Bytes, position)
	return position
}

// Finish completes the commit after its last Add.
func (c *Commit) Finish() { c.closeBlock(lastBlock) }

func (c *Commit) closeBlock(flags byte) {
	b, position := c.Bytes[c.open:], c.Start+int64(c.open)
	if len(b) == 0 {
		return
	}
	putHeader(b, position, int64(len(b)), flags)
}

func putHeader(b []byte, position, size int64, flags byte) {
	be.PutUint32(b[4:], uint32(size))
	b[8] = flags
	be.PutUint64(b[9:], uint64(position))
	be.PutUint32(b, checksum(position, b[4:BlockHeader]))
}

// AddBlock checks a stored block and all its records, appends it, and reports
// whether it completes the commit.
func (c *Commit) AddBlock(b []byte) (last bool, err error) {
	position := c.End()
	h, ok := readHeader(b)
	if !ok || h.position != position || h.stored() != int64(len(b)) || h.isGap() && len(c.Bytes) > 0 {
		return false, Damaged("the block at log position %d is unreadable", position)
	}
	if h.isGap() {
		c.gap = h.size
		return true, nil
	}
	if err := checkRecords(b, position); err != nil {
		return false, err
	}
	c.Bytes = append(c.Bytes, b...)
	return b[8]&lastBlock != 0, nil
}

func checkRecords(block []byte, position int64) error {
	var r Record
	for at := BlockHeader; at < len(block); at += r.Size() {
		if err := r.Decode(block[at:], position+int64(at)); err != nil {
			return err
		}
	}
	return nil
}

// Blocks yields each block of a finished commit with its position.
func (c *Commit) Blocks() iter.Seq2[int64, []byte] {
	return func(yield func(int64, []byte) bool) {
		for at := 0; at < len(c.Bytes); {
			end := at + int(be.Uint32(c.Bytes[at+4:]))
			if !yield(c.Start+int64(at), c.Bytes[at:end]) {
				return
			}
			at = end
		}
	}
}

// Records yields each record of a finished commit with its place.
func (c *Commit) Records() iter.Seq2[Place, Record] {
	return func(yield func(Place, Record) bool) {
		var r Record
		for position, block := range c.Blocks() {
			for at := BlockHeader; at < len(block); at += r.Size() {
				r.parse(block[at:])
				if !yield(Place{position, uint16(at)}, r) {
					return
				}
			}
		}
	}
}

// Blank overwrites the payload and the keys of the records that gone picks, in a block that is known to be sound. Nothing moves.
func Blank(block []byte, position int64, gone func(r *Record, position int64) bool) {
	var r Record
	for at := BlockHeader; at < len(block); at += r.Size() {
		if r.parse(block[at:]); !gone(&r, position+int64(at)) {
			continue
		}
		clear(r.Payload)
		for keys := r.Keys; len(keys) > 0; keys = keys[8:] {
			be.PutUint64(keys, uint64(position)+uint64(at)) // one key for all would fill one bucket of the index
		}
		be.PutUint32(block[at:], checksum(position+int64(at), block[at+4:at+r.Size()]))
	}
}

// StartsRecord reports whether a record of the block that is stored at
// position begins at the given distance into it. It walks the records before
// that one, because a payload may hold bytes that look like a record.
func StartsRecord(block []byte, position int64, distance int) (bool, error) {
	if len(block) <= BlockHeader {
		if h, ok := readHeader(block); ok && h.isGap() {
			return false, nil
		}
		return false, Damaged("the block at log position %d is unreadable", position)
	}
	at := BlockHeader
	for at < distance {
		size := RecordSize(block[at:])
		if size == 0 || size > len(block)-at {
			return false, Damaged("the record at log position %d is cut short", position+int64(at))
		}
		at += size
	}
	if at == distance {
		return at < len(block), nil
	}
	// Make sure that it was not a damaged length that led the walk astray.
	c := Commit{Start: position}
	_, err := c.AddBlock(block)
	return false, err
}
