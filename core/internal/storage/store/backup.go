package store

import (
	"encoding/json"
	"errors"
	"io"
	"path/filepath"
	"slices"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store/disk"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store/format"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store/state"
)

// BackupHead describes a backup.
type BackupHead struct {
	TakenAt int64 // Unix milliseconds
	Bytes   int64 // about how long it is
	Start   int64 // the position where its log begins
	State   state.Point
	Lost    []Loss
	Level   int // of the format; the first release leaves it out

	// A reader of the backup takes these from its state.
	Claim   []byte   `json:"-"` // the value of BucketKey, if its broker has had a bucket
	Objects []string `json:"-"` // the archive files that it leaves there
}

// Backup writes the store as it was at one moment, after the call and before
// the return. Writes go on meanwhile; retention waits. It has no message that was gone by the call, none that is in the bucket alone,
// and no value that had been purged.
func (s *Store) Backup(w io.Writer) error {
	return s.backUp(w, func() (int64, error) { return s.Applied(), nil })
}

func (s *Store) backUp(w io.Writer, applied func() (int64, error)) error {
	if !s.backingUp.CompareAndSwap(false, true) {
		return ErrBackingUp
	}
	defer s.backingUp.Store(false)
	s.expireMu.Lock()
	defer s.expireMu.Unlock()

	kept := s.keptNow()
	head := BackupHead{TakenAt: s.opts.Now().UnixMilli(), Start: s.segments.first(), State: s.state.Applied(), Lost: s.repairs.Lost, Level: s.Level()}
	head.Bytes = head.State.Position - head.Start + disk.Usage(filepath.Join(s.opts.Dir, stateDir))
	for f := range kept.files {
		head.Bytes += f.Size
	}
	encoded, _ := json.Marshal(head) // it has nothing that could fail
	out := format.NewBackupWriter(w, head.Level)
	out.Frame(format.HeadFrame, encoded)
	err := s.state.Walk("", upperBound(""), false, func(key string, value []byte) bool {
		out.State(key, value)
		kept.meet(key, value)
		return out.Err == nil
	})
	slices.Sort(kept.parked)
	// The walk saw a moment between these two points. The log between them makes it the later one.
	var end int64
	if err == nil {
		end, err = applied()
	}
	if err == nil && s.Level() != head.Level {
		err = errors.New("the format level rose as the backup began; try again")
	}
	for _, seg := range s.segments.all() {
		if err == nil && out.Err == nil && seg.base < end {
			err = s.backUpSegment(out, seg, min(end, seg.end.Load()), kept)
		}
	}
	if err == nil {
		err = s.backUpFiles(out, kept)
	}
	if err != nil {
		return err
	}
	out.Frame(format.EndFrame)
	return out.Err
}

func (s *Store) backUpSegment(out *format.BackupWriter, seg *segment, end int64, kept *kept) error {
	out.Frame(format.SegmentFrame)
	var block []byte
	for c := (format.Commit{Start: seg.base}); c.Start < end && out.Err == nil; c.Reset(c.End()) {
		// Copied, so that a slow reader holds no lock.
		err := s.readBlock(seg, c.Start, func(b []byte) error {
			block = append(block[:0], b...)
			return nil
		})
		if err == nil {
			_, err = c.AddBlock(block)
		}
		if err != nil {
			return s.met(err)
		}
		format.Blank(block, c.Start, kept.gone)
		out.Frame(format.BlockFrame, block)
	}
	return nil
}
