package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store/archive"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store/disk"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store/format"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store/state"
)

// readBackup checks a backup, and shows each frame after the head to visit, with the log position that it has reached.
func readBackup(ctx context.Context, r io.Reader, progress Progress, visit func(kind format.FrameKind, content []byte, at int64) error) (*BackupHead, error) {
	var head *BackupHead
	var c format.Commit
	var done int64
	inSegment, inFile, whole := false, false, true
	err := format.ReadBackup(r, func(kind format.FrameKind, content []byte) (err error) {
		at, ok := c.Start, head != nil
		switch kind {
		case format.HeadFrame:
			if head != nil || json.Unmarshal(content, &head) != nil || head == nil || head.Start < 0 {
				return format.Damaged("the head of the backup is malformed")
			}
			c.Reset(head.Start)
			return nil
		case format.StateFrame:
			key, value, split := format.SplitState(content)
			if ok = ok && split; ok {
				head.meet(key, value)
			}
		case format.SegmentFrame:
			ok, inSegment = ok && whole, true
		case format.BlockFrame:
			whole, err = c.AddBlock(content)
			c.Reset(c.End())
			ok = ok && inSegment && err == nil
		case format.FileFrame:
			_, inFile = archive.ParseID(string(content))
			ok = ok && inFile
		case format.DataFrame:
			ok = ok && inFile
		default:
			ok = ok && kind == format.EndFrame && whole && at >= head.State.Position
		}
		if !ok {
			return format.Damaged("the backup is malformed at log position %d", at)
		}
		done += int64(len(content))
		progress(done, max(done, head.Bytes))
		return cmp.Or(ctx.Err(), visit(kind, content, at))
	})
	return head, err
}

func (h *BackupHead) meet(key, value []byte) {
	if name, ok := bytes.CutPrefix(key, []byte(objectPrefix)); ok {
		h.Objects = append(h.Objects, string(name))
	} else if string(key) == BucketKey {
		h.Claim = bytes.Clone(value)
	}
}

// CheckBackup reads a backup to its end, and fails unless it is whole.
func CheckBackup(ctx context.Context, r io.Reader, progress Progress) (*BackupHead, error) {
	return readBackup(ctx, r, progress, func(format.FrameKind, []byte, int64) error { return nil })
}

// Restore fills a new or empty directory from a backup. If it fails, it takes back what it wrote.
func Restore(ctx context.Context, o Options, r io.Reader, progress Progress) (*BackupHead, error) {
	return restoreInto(ctx, o, r, progress, true)
}

// Restored gives the state under a prefix, from a directory that Restore has just filled.
func Restored(dir, prefix string) map[string][]byte {
	return state.Examine(filepath.Join(dir, stateDir), func(key string) bool { return strings.HasPrefix(key, prefix) }).Values
}

// restoreInto is Restore. Only with fence does the first start take the data to have gone back in time.
func restoreInto(ctx context.Context, o Options, r io.Reader, progress Progress, fence bool) (*BackupHead, error) {
	if err := o.fill(); err != nil {
		return nil, err
	}
	if err := disk.MakeDir(o.Dir); err != nil {
		return nil, err
	}
	lock, err := lockDir(o.Dir)
	if err != nil {
		return nil, fmt.Errorf("data directory %s: %w", o.Dir, err)
	}
	defer lock.Close()
	if checkUnused(o.Dir) != nil {
		return nil, fmt.Errorf("data directory %s is not empty; move it away, or choose another", o.Dir)
	}
	head, err := restore(ctx, &o, lock, r, progress, fence)
	if err != nil {
		for _, name := range []string{formatFile, statusName, repairsFile, logDir, archiveDir, stateDir} {
			err = errors.Join(err, os.RemoveAll(filepath.Join(o.Dir, name)))
		}
	}
	return head, err
}

// restore writes FORMAT last, so that no broker takes what an interrupted one leaves.
func restore(ctx context.Context, o *Options, lock *disk.Locked, r io.Reader, progress Progress, fence bool) (*BackupHead, error) {
	files := fileRestorer{dir: filepath.Join(o.Dir, archiveDir)}
	checkpoint, err := state.Build(filepath.Join(o.Dir, stateDir), o.Logger)
	if err != nil {
		return nil, err
	}
	var segment *segmentWriter
	endSegment := func() (err error) {
		if segment != nil {
			err, segment = segment.close(), nil
		}
		return err
	}
	var toCome int64
	counted := func(done, total int64) {
		toCome = total - done
		progress(done, total)
	}
	head, err := readBackup(ctx, r, counted, func(kind format.FrameKind, content []byte, at int64) error {
		if free, err := disk.Free(lock.File); err == nil && free < lastReserve+int64(len(content))+toCome {
			return fmt.Errorf("%w: about %d MiB are yet to come, and %d MiB are free", ErrDiskFull, toCome>>20, free>>20)
		}
		switch kind {
		case format.StateFrame:
			key, value, _ := format.SplitState(content)
			return checkpoint.Set(string(key), value)
		case format.SegmentFrame:
			if err := endSegment(); err != nil {
				return err
			}
			w, err := newSegmentWriter(segmentDir(o.Dir, at), o)
			if err == nil {
				segment = w
			}
			return err
		case format.BlockFrame:
			segment.add(at, bytes.Clone(content))
			return segment.err
		case format.FileFrame:
			return cmp.Or(disk.MakeDir(files.dir), files.begin(string(content)))
		case format.DataFrame:
			_, err := files.open.Write(content)
			return err
		}
		return nil
	})
	if err := errors.Join(err, endSegment(), files.end(), checkpoint.Finish(cmp.Or(head, new(BackupHead)).State)); err != nil {
		return nil, err
	}
	known := repairs{Lost: head.Lost}
	if fence {
		known.Pending = &Repaired{BackupAt: head.TakenAt}
	}
	if err := known.save(o.Dir); err != nil {
		return nil, err
	}
	return head, finishRebuild(*o, lock, max(head.Level, Level1), nil)
}
