package archive

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"sort"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store/format"
)

// Reader reads one file at a time, for one goroutine.
type Reader struct {
	*Head
	Source io.ReaderAt

	block, small []byte
	page         []byte // of the table
	pageAt       int64
}

// Reset turns the reader to a file, and keeps its buffers.
func (r *Reader) Reset(h *Head, source io.ReaderAt) {
	r.Head, r.Source, r.page = h, source, r.page[:0]
}

func (r *Reader) entry(block int) (e tableEntry, err error) {
	at := r.Table + int64(block)*tableEntrySize
	if at < r.pageAt || at+tableEntrySize > r.pageAt+int64(len(r.page)) {
		r.pageAt = at - int64(block%pageEntries)*tableEntrySize
		if err := fill(r.Source, r.ID, &r.page, r.pageAt, at-r.pageAt+tableEntrySize, pageEntries*tableEntrySize); err != nil {
			return e, err
		}
	}
	b, err := checked(r.ID, at, r.page[at-r.pageAt:][:tableEntrySize])
	if err != nil {
		return e, err
	}
	number := func(i int) int64 { return int64(be.Uint64(b[8*i:])) }
	return tableEntry{number(0), number(1), number(2), number(3), be.Uint32(b[32:])}, nil
}

// first gives the first of run's blocks that reaches says so of, or the one after its last.
func (r *Reader) first(run *Run, reaches func(tableEntry) bool) (block int, err error) {
	return int(run.Block) + sort.Search(int(run.Blocks), func(i int) bool {
		var e tableEntry
		if err == nil {
			e, err = r.entry(int(run.Block) + i)
		}
		return err != nil || reaches(e)
	}), err
}

// each visits a block's messages, and reports whether visit wanted them all.
func (r *Reader) each(e tableEntry, visit func(*Message) bool) (all bool, err error) {
	b, err := piece(r.Source, r.ID, &r.block, e.position, int64(e.size))
	var m Message
	for len(b) > 0 {
		if len(b) < messageHeader {
			return false, r.malformed(e)
		}
		payload := messageHeader + 8*int(be.Uint16(b[28:]))
		end := payload + int(be.Uint32(b[30:]))
		if end > len(b) {
			return false, r.malformed(e)
		}
		m = Message{
			Offset: int64(be.Uint64(b)), Handle: int64(be.Uint64(b[8:])), Time: int64(be.Uint64(b[16:])), Tag: be.Uint32(b[24:]),
			Keys: b[messageHeader:payload], Payload: b[payload:end:end],
		}
		if b = b[end:]; !visit(&m) {
			return false, nil
		}
	}
	return err == nil, err
}

func (r *Reader) malformed(e tableEntry) error {
	return format.Damaged("archive file %s has a malformed block at byte %d", r.ID, e.position)
}

// Scan visits run's messages from one offset up to another, until visit returns false. next is the first offset that was not passed, also after an error.
func (r *Reader) Scan(run *Run, from, to int64, visit func(*Message) bool) (next int64, err error) {
	block, next, to := int(run.Block), from, min(to, run.End)
	if from > run.First {
		if block, err = r.first(run, func(e tableEntry) bool { return e.end > from }); err != nil {
			return next, err
		}
	}
	for more := true; block < int(run.Block+run.Blocks) && next < to; block++ {
		e, err := r.entry(block)
		if err == nil {
			more, err = r.each(e, func(m *Message) bool {
				if m.Offset < from {
					return true
				}
				if next = min(m.Offset, to); next == to || !visit(m) {
					return false
				}
				next++
				return true
			})
		}
		if err != nil || !more {
			return next, err
		}
	}
	return to, nil
}

// Search gives the offset of run's first message that is late enough, or else the run's end. Once one is, all that follow must be.
func (r *Reader) Search(run *Run, late func(handle, time int64) bool) (offset int64, err error) {
	block, err := r.first(run, func(e tableEntry) bool { return late(e.handle, e.time) })
	if offset = run.End; err != nil || block == int(run.Block+run.Blocks) {
		return offset, err
	}
	e, err := r.entry(block)
	if err == nil {
		_, err = r.each(e, func(m *Message) bool {
			if late(m.Handle, m.Time) {
				offset = m.Offset
			}
			return offset == run.End
		})
	}
	return offset, err
}

func (r *Reader) bucket(number int) ([]byte, error) {
	b, err := piece(r.Source, r.ID, &r.small, r.Directory+int64(number)*placeSize, placeSize)
	if err != nil {
		return nil, err
	}
	return piece(r.Source, r.ID, &r.block, int64(be.Uint64(b)), int64(be.Uint32(b[8:])))
}

// Find visits the messages that have key, until visit returns false. The newest blocks come first, and each block's newest messages.
func (r *Reader) Find(key uint64, visit func(*Run, *Message) bool) error {
	return r.find(key, visit, func(m *Message) bool {
		for keys := m.Keys; len(keys) > 0; keys = keys[8:] {
			if be.Uint64(keys) == key {
				return true
			}
		}
		return false
	})
}

// Read visits the message with a handle, if the file has it.
func (r *Reader) Read(handle int64, visit func(*Run, *Message) bool) error {
	return r.find(handleKey(handle), visit, func(m *Message) bool { return m.Handle == handle })
}

func (r *Reader) find(key uint64, visit func(*Run, *Message) bool, has func(*Message) bool) error {
	bucket, err := r.bucket(bucketOf(key, r.Buckets))
	var numbers []int
	for ; len(bucket) >= keyEntrySize; bucket = bucket[keyEntrySize:] {
		if be.Uint64(bucket) == key {
			numbers = append(numbers, int(be.Uint32(bucket[8:])))
		}
	}
	type block struct {
		tableEntry
		run int
	}
	var blocks []block
	for _, n := range slices.Compact(numbers) {
		b := block{run: sort.Search(len(r.Runs), func(i int) bool { return int(r.Runs[i].Block+r.Runs[i].Blocks) > n })}
		if b.tableEntry, err = r.entry(n); err != nil {
			return err
		} else if b.run == len(r.Runs) {
			return r.malformed(b.tableEntry)
		}
		blocks = append(blocks, b)
	}
	slices.SortFunc(blocks, func(a, b block) int { return cmp.Compare(b.handle, a.handle) })
	for _, b := range blocks {
		var found []Message
		if _, err := r.each(b.tableEntry, func(m *Message) bool {
			if has(m) {
				found = append(found, *m)
			}
			return true
		}); err != nil {
			return err
		}
		for i := range slices.Backward(found) {
			if !visit(&r.Runs[b.run], &found[i]) {
				return nil
			}
		}
	}
	return err
}

// CheckKeys reads all that Find and Read need beside the blocks.
func (r *Reader) CheckKeys() (err error) {
	for i := 0; i < r.Buckets && err == nil; i++ {
		_, err = r.bucket(i)
	}
	return err
}

// Salvage visits the messages of those of run's blocks that are sound, and lists the ranges of offsets that they account for, as
// runs with only First and End. damage is the first that it met. Any other error ends it.
func (r *Reader) Salvage(run *Run, visit func(*Message)) (sound []Run, damage, err error) {
	from := run.First // where the next block's offsets begin; -1 after damage
	for block := int(run.Block); block < int(run.Block+run.Blocks); block++ {
		e, err := r.entry(block)
		if err == nil {
			_, err = r.each(e, func(m *Message) bool {
				if from < 0 {
					from = m.Offset
				}
				visit(m)
				return true
			})
		}
		switch n := len(sound); {
		case errors.Is(err, format.ErrDamaged):
			from, damage = -1, cmp.Or(damage, err)
			continue
		case err != nil:
			return nil, damage, err
		case n > 0 && sound[n-1].End == from:
			sound[n-1].End = e.end
		default:
			sound = append(sound, Run{First: from, End: e.end})
		}
		from = e.end
	}
	if n := len(sound); from >= 0 && n > 0 {
		sound[n-1].End = run.End
	} else if from >= 0 {
		sound = append(sound, Run{First: from, End: run.End})
	}
	return sound, damage, nil
}
