package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store/disk"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store/format"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store/kv"
)

// extent is a segment as the verifier sees it. Its directory may be missing.
type extent struct {
	dir string
	interval
}

// pieces visits all that is sound in the extent, read from its files without Badger.
func (e extent) pieces(visit func(format.Piece)) error {
	next := e.from
	for _, path := range kv.ValueLogs(e.dir) {
		err := disk.Map(path, func(file []byte) error {
			for _, p := range format.Salvage(file, next) {
				if next = p.To; next <= e.to {
					visit(p)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// mayKeepRetired reports whether a segment before the log's start may have messages that are in no archive file yet.
func (v *verifier) mayKeepRetired() bool { return cmp.Or(v.level, v.opts.NewestLevel) >= Level3 }

// readLog checks the log, which must be whole as far as durable.
func (v *verifier) readLog(ctx context.Context, durable int64, progress Progress) error {
	entries, err := os.ReadDir(v.path(logDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var bases []int64
	for _, e := range entries {
		if base, err := strconv.ParseInt(strings.TrimSuffix(e.Name(), newSuffix), 10, 64); err == nil && (base >= v.start || v.mayKeepRetired()) {
			bases = append(bases, base)
		}
	}
	bases = slices.Compact(bases)
	first := func() int64 { // where a start would begin to read
		if len(bases) > 0 && v.mayKeepRetired() {
			return min(v.start, bases[0])
		}
		return v.start
	}
	v.end = first()
	begin := v.end
	var missing []interval
	skipTo := func(position int64) {
		if position > v.end {
			missing = append(missing, interval{v.end, position})
			v.gaps, v.end = append(v.gaps, interval{v.end, position}), position
		}
	}
	for i, base := range bases {
		if err := ctx.Err(); err != nil {
			return err
		}
		skipTo(base)
		e := extent{newest(segmentDir(v.opts.Dir, base)), interval{base, max(base, durable)}}
		if i+1 < len(bases) {
			e.to = bases[i+1]
		}
		if err := v.readSegment(e, i+1 == len(bases)); err != nil {
			return err
		}
		v.logBytes = v.end - begin
		progress(v.logBytes, max(v.end, durable)-begin)
	}
	skipTo(durable)
	for _, m := range missing { // only now is it known what retention had removed
		if m.from = max(m.from, first()); m.from < m.to {
			v.Problems = append(v.Problems, fmt.Sprintf("the log from position %d to %d is missing", m.from, m.to))
			v.rewrite, v.unlistedEnd = append(v.rewrite, extent{segmentDir(v.opts.Dir, m.from), m}), max(v.unlistedEnd, m.to)
		}
	}
	return nil
}

// readSegment checks one segment. Unless a summary says where it ends, it must reach e.to.
func (v *verifier) readSegment(e extent, last bool) error {
	problems := len(v.Problems)
	mustReach := e.to
	summary, err := readSummary(e.dir, e.from)
	if err := v.note(wrapDamage(e.dir, err)); err != nil {
		return err
	}
	if summary != nil {
		e.to = summary.End
	} else if last {
		if e.to, err = e.wholeCommits(); err != nil {
			return err
		}
	}

	next, blocks, gaps := e.from, 0, len(v.gaps)
	skipTo := func(position int64) {
		if position > next {
			v.gaps = append(v.gaps, interval{next, position})
		}
	}
	whole := true
	err = e.pieces(func(p format.Piece) {
		skipTo(p.From)
		if !p.Whole {
			// The room for its header may be all that is left of a lost record.
			skipTo(p.From + format.BlockHeader)
		}
		position := p.From + format.BlockHeader
		for r := range p.Records() {
			v.record(position, &r)
			position += int64(r.Size())
		}
		if !p.IsGap() {
			v.Bytes += p.To - p.From
		}
		if next, whole = p.To, whole && p.Whole; p.From < mustReach {
			blocks++
		}
	})
	if err != nil {
		return err
	}
	skipTo(e.to)
	v.Segments, v.end = v.Segments+1, e.to

	switch {
	case len(v.gaps) > gaps || !whole:
		err = format.Damaged("parts of the log between positions %d and %d are unreadable", v.gaps[gaps].from, v.gaps[len(v.gaps)-1].to)
		if summary == nil {
			v.unlistedEnd = e.to
		}
	case summary != nil:
		err = v.checkSealed(e)
	default:
		err = checkOpen(e.dir, blocks, mustReach)
	}
	if err := v.note(wrapDamage(e.dir, err)); err != nil {
		return err
	}
	if summary != nil {
		for _, sp := range summary.Queues {
			v.queue([]byte(sp.Queue)).skipTo(sp.First + sp.Count)
		}
	}
	if len(v.Problems) > problems {
		v.rewrite = append(v.rewrite, e)
	}
	return nil
}

func wrapDamage(dir string, err error) error {
	if err == nil || strings.Contains(err.Error(), dir) {
		return err
	}
	return fmt.Errorf("%s: %w", dir, err)
}

// wholeCommits returns where the commits that follow e.to stop being whole. The rest is a torn tail.
func (e extent) wholeCommits() (end int64, err error) {
	end, next := e.to, e.to
	e.to = math.MaxInt64
	err = e.pieces(func(p format.Piece) {
		if p.Whole && p.From == next {
			if next = p.To; p.Last {
				end = next
			}
		}
	})
	return end, err
}

// checkSealed reads a segment whose blocks are sound as the broker would: through Badger.
func (v *verifier) checkSealed(e extent) error {
	db, err := kv.Open(e.dir, kv.Options{Mode: kv.ReadOnly, Logger: v.opts.Logger})
	if err != nil {
		return err
	}
	defer db.Close()
	cursor := db.Cursor(false, true)
	defer cursor.Close()
	c := format.Commit{Start: e.from}
	for err = cursor.Seek(blockKey(e.from)); err == nil; err = cursor.Next() {
		if !cursor.Valid {
			return format.Damaged("the block at log position %d is not in its table", c.Start)
		}
		if _, err := c.AddBlock(cursor.Value); err != nil {
			return err
		}
		if c.Reset(c.End()); c.Start >= e.to {
			break
		}
	}
	if err != nil {
		return err
	}
	for err = cursor.Seek([]byte{blockPrefix + 1}); err == nil && cursor.Valid; err = cursor.Next() {
		if _, ok := format.Verify(cursor.Value); !ok {
			return format.Damaged("its index is unreadable")
		}
	}
	if _, missing := db.Get(parkedKey()); err == nil && missing != nil { // written last
		return format.Damaged("its index is incomplete")
	}
	return err
}

// checkOpen makes sure that a start will find the blocks of a segment that a crash left open.
func checkOpen(dir string, blocks int, mustReach int64) error {
	found := map[int64]bool{}
	note := func(key, _ []byte) error {
		if len(key) == 9 && key[0] == blockPrefix && decodeNumber(key[1:]) < mustReach {
			found[decodeNumber(key[1:])] = true
		}
		return nil
	}
	err := cmp.Or(kv.Examine(dir, func(e kv.Entry) { _ = note(e.Key, nil) }), kv.EachValue(dir, note))
	if err == nil && len(found) < blocks {
		return format.Damaged("its table lacks %d blocks", blocks-len(found))
	}
	return err
}
