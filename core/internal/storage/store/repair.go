package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store/disk"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store/format"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store/kv"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store/state"
)

const (
	damagedDir = "damaged"
	newSuffix  = ".new" // a finished replacement that has not taken its name yet
)

// Repair makes a directory sound, and gives up what Verify says it would. Every
// message that is left keeps its offset and its handle. What it replaces is set
// aside, not deleted. If it is interrupted, no broker starts until it is run again.
func Repair(ctx context.Context, o Options, progress Progress) (*Report, error) {
	v, err := newVerifier(o)
	if err != nil {
		return nil, err
	}
	defer v.lock.Close()
	if IsReplica(o.Dir) {
		return nil, fmt.Errorf("data directory %s %w, and a repair would set it apart from the others; %s", o.Dir, ErrReplica, cureOf(o.Dir))
	}
	if err := v.run(ctx, progress); err != nil || len(v.Problems) == 0 {
		return &v.Report, err
	}
	need := int64(lastReserve)
	for _, e := range v.rewrite {
		need += disk.Usage(e.dir)
	}
	for _, f := range v.spoiled {
		if len(f.sound) > 0 {
			need += f.head.Size
		}
	}
	if v.checkpoint.Damage != nil {
		need += 2 * disk.Usage(v.path(stateDir))
	}
	if free, err := disk.Free(v.lock.File); err == nil && free < need {
		return &v.Report, fmt.Errorf("%w: the repair needs %d MiB, and %d MiB are free", ErrDiskFull, need>>20, free>>20)
	}
	return &v.Report, v.repair(ctx)
}

func (v *verifier) repair(ctx context.Context) error {
	r := v.repairs
	r.Lost = slices.SortedFunc(slices.Values(append(r.Lost, v.Lost...)), compareLosses)
	r.Pending, r.Unfinished = cmp.Or(r.Pending, new(Repaired)), true
	p := r.Pending
	p.Lost, p.Unknown, p.State = append(p.Lost, v.Lost...), p.Unknown || v.Unknown, p.State || v.State
	p.Parked = append(p.Parked, v.Parked...)
	slices.SortFunc(p.Parked, slices.Compare)
	p.Parked = slices.CompactFunc(p.Parked, slices.Equal)
	if err := r.save(v.opts.Dir); err != nil {
		return err
	}

	segments, _ := filepath.Glob(filepath.Join(v.path(logDir), "*"+newSuffix))
	for _, path := range append(segments, v.path(stateDir+newSuffix)) {
		if dir := path[:len(path)-len(newSuffix)]; exists(path) {
			if err := v.swap(dir); err != nil {
				return err
			}
		}
	}
	for _, e := range v.rewrite {
		e.dir = segmentDir(v.opts.Dir, e.from)
		if err := cmp.Or(ctx.Err(), v.replace(e.dir, func(dir string) error { return v.rewriteSegment(e, dir) })); err != nil {
			return err
		}
	}
	if v.checkpoint.Damage != nil {
		if err := v.replace(v.path(stateDir), v.rewriteState); err != nil {
			return err
		}
	}
	objects, err := v.repairArchive(ctx)
	if err != nil {
		return err
	}
	if err := finishRebuild(v.opts, v.lock, cmp.Or(v.level, v.opts.NewestLevel), append(objects, p.Parked...)); err != nil {
		return err
	}
	r.Unfinished = false
	return r.save(v.opts.Dir)
}

// finishRebuild has recovery index and seal what a repair or a restore has written, and deletes some state keys.
func finishRebuild(o Options, lock *disk.Locked, level int, keys [][]byte) error {
	if err := errors.Join(disk.WriteFile(filepath.Join(o.Dir, statusName), status{}.append(nil)), writeLevel(o.Dir, level)); err != nil {
		return err
	}
	s, err := openLocked(o, lock)
	if err != nil {
		return err
	}
	var deletions []format.Record
	for _, key := range keys {
		deletions = append(deletions,
			format.Record{Kind: format.Delete, Name: key},
			format.Record{Kind: format.Delete, Name: append([]byte(carriedPrefix), key[len(key)-8:]...)})
	}
	return errors.Join(s.writeRecords(deletions), s.Close())
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// newest returns dir, or its replacement if an interrupted repair left one.
func newest(dir string) string {
	if exists(dir + newSuffix) {
		return dir + newSuffix
	}
	return dir
}

// replace has build write a directory, and puts that in dir's place.
func (v *verifier) replace(dir string, build func(dir string) error) error {
	temporary := dir + disk.TempSuffix
	if err := os.RemoveAll(temporary); err != nil {
		return err
	}
	if err := build(temporary); err != nil {
		return errors.Join(err, os.RemoveAll(temporary))
	}
	if err := move(temporary, dir+newSuffix); err != nil {
		return err
	}
	return v.swap(dir)
}

func (v *verifier) swap(dir string) error {
	if exists(dir) {
		if err := v.setAside(dir); err != nil {
			return err
		}
	}
	return move(dir+newSuffix, dir)
}

func (v *verifier) setAside(path string) (err error) {
	if v.SetAside == "" {
		if err := disk.MakeDir(v.path(damagedDir)); err != nil {
			return err
		}
		if v.SetAside, err = os.MkdirTemp(v.path(damagedDir), v.opts.Now().UTC().Format("2006-01-02-")); err != nil {
			return err
		}
	}
	aside := filepath.Join(v.SetAside, filepath.Base(path))
	for exists(aside) {
		aside += "+"
	}
	return move(path, aside)
}

func move(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return errors.Join(disk.SyncDir(filepath.Dir(to)), disk.SyncDir(filepath.Dir(from)))
}

// rewriteSegment copies what is sound in e to dir, with gap blocks for the rest.
func (v *verifier) rewriteSegment(e extent, dir string) error {
	w, err := newSegmentWriter(dir, &v.opts)
	if err != nil {
		return err
	}
	next := e.from
	skipTo := func(position int64) {
		for next < position {
			to := min(position, next+format.MaxGap)
			if saved := v.checkpoint.Position; next < saved { // recovery begins to read there
				to = min(to, saved)
			}
			w.add(next, format.Gap(next, to-next))
			next = to
		}
	}
	err = e.pieces(func(p format.Piece) {
		if !p.IsGap() {
			skipTo(p.From)
			w.add(p.From, p.Block())
			next = p.To
		}
	})
	skipTo(e.to)
	return errors.Join(err, w.close())
}

// rewriteState starts the checkpoint again at the log's beginning. If that is not
// the very beginning, whatever can be read of the old one goes underneath.
func (v *verifier) rewriteState(dir string) error {
	b, err := state.Build(dir, v.opts.Logger)
	if err != nil {
		return err
	}
	if v.State {
		err = b.Salvage(v.path(stateDir))
	}
	return errors.Join(err, b.Set(logStartKey, encodeNumber(v.start)), b.Finish(state.Point{Position: v.start}))
}

// segmentWriter writes blocks into a segment that recovery will index and seal.
type segmentWriter struct {
	db     *kv.DB
	staged int
	err    error
}

func newSegmentWriter(dir string, o *Options) (*segmentWriter, error) {
	db, err := kv.Open(dir, kv.Options{ValueLogBytes: maxSegmentBytes, Logger: o.Logger})
	return &segmentWriter{db: db}, err
}

// add takes over block.
func (w *segmentWriter) add(position int64, block []byte) {
	if w.err != nil {
		return
	}
	w.err = w.db.Set(blockKey(position), block)
	if w.staged += len(block); w.err == nil && w.staged >= batchTarget {
		w.staged, w.err = 0, w.db.Commit()
	}
}

func (w *segmentWriter) close() error {
	return errors.Join(w.err, w.db.Commit(), w.db.Sync(), w.db.Close())
}
