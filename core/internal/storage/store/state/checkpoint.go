package state

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store/disk"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store/format"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store/kv"
)

const (
	currentFile = "CURRENT" // names the generation in use
	headerKey   = "header"
	keyOverhead = 24      // about what a table spends on a key besides its bytes
	minGarbage  = 4 << 20 // less than this is not worth a rewrite
)

// header is written last, so a checkpoint counts only once it is whole. One that
// was interrupted leaves some newer values, which replaying the log rewrites.
type header struct {
	Point
	Live, Dead int64 // bytes in use, and bytes replaced or deleted
	Rewritten  int64 `json:",omitempty"` // the position at which Compact made it
}

// generation is one database. Badger gives space back only when more writes
// happen to compact the right tables, so Compact copies to a new one instead.
type generation struct {
	number int
	dir    string
	db     *kv.DB
	log    *slog.Logger
	header header
	users  atomic.Int32 // the state, and each walk
	stale  bool         // remove it when the last user leaves
}

func (s *State) openGeneration(number int) (*generation, error) {
	g := &generation{number: number, dir: filepath.Join(s.dir, strconv.Itoa(number)), log: s.log}
	g.users.Store(1)
	var err error
	g.db, err = kv.Open(g.dir, kv.Options{Mode: kv.Mutable, ValueLogBytes: MaxValue + 1<<20, Logger: s.log})
	return g, err
}

func (g *generation) release() {
	if g.users.Add(-1) > 0 {
		return
	}
	err := g.db.Close()
	if g.stale {
		err = errors.Join(err, os.RemoveAll(g.dir))
	}
	if err != nil { // all that matters was synced when it was written
		g.log.Warn("could not close a checkpoint", "dir", g.dir, "error", err)
	}
}

// finish makes the staged writes durable, and then the header.
func (g *generation) finish() error {
	if err := errors.Join(g.db.Commit(), g.db.Sync()); err != nil {
		return err
	}
	value, _ := json.Marshal(g.header) // numbers only, so it cannot fail
	err := errors.Join(g.db.Set([]byte(headerKey), format.Protect(value)), g.db.Commit(), g.db.Sync())
	g.db.DropHistory()
	return err
}

// inUse returns the number of the generation in use. The first needs no file to
// name it. With an error, it is the oldest that there is.
func inUse(dir string) (number int, err error) {
	entries, _ := os.ReadDir(dir)
	var numbers []int
	for _, e := range entries {
		if n, err := strconv.Atoi(e.Name()); err == nil {
			numbers = append(numbers, n)
		}
	}
	text, err := os.ReadFile(filepath.Join(dir, currentFile))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	} else if err == nil {
		if number, err = strconv.Atoi(strings.TrimSpace(string(text))); err != nil {
			err = format.Damaged("%s does not hold a number", filepath.Join(dir, currentFile))
		}
	}
	if err == nil && len(entries) > 0 && !slices.Contains(numbers, number) {
		err = format.Damaged("the checkpoint in use, %s, is missing", filepath.Join(dir, strconv.Itoa(number)))
	}
	if err != nil && len(numbers) > 0 {
		number = slices.Min(numbers)
	}
	return number, err
}

// Open loads the checkpoint in dir, or starts an empty one.
func Open(dir string, log *slog.Logger) (*State, error) {
	s := &State{Met: func(err error) error { return err }, dir: dir, log: log, recent: newOverlay(), saving: newOverlay()}
	number, err := inUse(dir)
	if err != nil {
		return nil, err
	}
	entries, _ := os.ReadDir(dir)
	if s.base, err = s.openGeneration(number); err != nil {
		return nil, err
	}
	value, err := read(s.base.db, []byte(headerKey))
	if err == nil {
		err = json.Unmarshal(value, &s.base.header)
	}
	if err != nil && !errors.Is(err, ErrNotFound) {
		s.Close()
		return nil, fmt.Errorf("read the checkpoint in %s: %w", s.base.dir, err)
	}
	s.applied = s.base.header.Point
	s.saved.Store(s.applied.Position)
	s.rewritten.Store(s.base.header.Rewritten)
	for _, e := range entries {
		if n, err := strconv.Atoi(e.Name()); err == nil && n != number { // left by an interrupted Compact
			if err := os.RemoveAll(filepath.Join(dir, e.Name())); err != nil {
				s.Close()
				return nil, err
			}
		}
	}
	return s, nil
}

// Close drops whatever has not been checkpointed.
func (s *State) Close() {
	s.mu.Lock()
	base := s.base
	s.base = nil
	s.mu.Unlock()
	base.release()
}

// Checkpoint saves all that has been applied. It calls syncLog first, because
// a checkpoint must never hold what the log could still lose. After an error
// the state can still be read, but must not be checkpointed again.
func (s *State) Checkpoint(syncLog func() error) error {
	g := s.base
	s.mu.Lock()
	if s.applied == g.header.Point {
		s.mu.Unlock()
		return nil
	}
	changes, weight, point := s.recent, s.unsaved.Load(), s.applied
	s.recent, s.saving = s.saving, changes.Clone()
	s.mu.Unlock()

	err := syncLog()
	changes.Ascend(func(c Change) bool {
		if err == nil {
			err = g.save(c)
		}
		return err == nil
	})
	if err != nil {
		return err
	}
	g.header.Point = point
	if err := g.finish(); err != nil {
		return err
	}
	s.mu.Lock()
	s.saving = newOverlay()
	s.mu.Unlock()
	s.unsaved.Add(-weight)
	s.saved.Store(point.Position)
	return nil
}

func (g *generation) save(c Change) error {
	key := storedKey(c.Key)
	old, err := g.db.Get(key)
	switch {
	case err == nil:
		size := int64(len(key)) + old.Size() + keyOverhead
		g.header.Live -= size
		g.header.Dead += size
	case !errors.Is(err, kv.ErrNotFound):
		return err
	case c.Value == nil:
		return nil // it came and went between two checkpoints
	}
	if c.Value == nil {
		return g.db.Delete(key)
	}
	return g.set(key, format.Protect(append(make([]byte, 0, len(c.Value)+4), c.Value...)))
}

func (g *generation) set(key, value []byte) error {
	g.header.Live += int64(len(key)+len(value)) + keyOverhead
	return g.db.Set(key, value)
}

// Compact rewrites the checkpoint if a copy fits in the given room, and more than half of it is garbage, which
// bounds the cost by that of the deletions. It also does so once when it has reached the position purge.
func (s *State) Compact(ctx context.Context, room, purge int64) error {
	old := s.base
	h := old.header
	due := h.Rewritten < purge && purge <= h.Position || h.Dead >= h.Live+minGarbage && disk.Usage(old.dir) >= 2*h.Live+minGarbage
	if !due || 2*h.Live > room {
		return nil
	}
	g, err := s.openGeneration(old.number + 1)
	if err != nil {
		return err
	}
	if err := g.copyFrom(ctx, old); err != nil {
		g.stale = true
		g.release()
		return err
	}
	if err := disk.WriteFile(filepath.Join(s.dir, currentFile), fmt.Appendln(nil, g.number)); err != nil {
		g.release()
		return err
	}
	s.mu.Lock()
	s.base = g
	s.mu.Unlock()
	old.stale = true
	old.release()
	s.rewritten.Store(h.Position)
	return nil
}

func (g *generation) copyFrom(ctx context.Context, old *generation) error {
	c := old.db.Cursor(false, true)
	defer c.Close()
	err := c.Seek([]byte(keyPrefix))
	for ; err == nil && c.Valid; err = errors.Join(c.Next(), ctx.Err()) {
		if !c.Deleted {
			if err := g.set(bytes.Clone(c.Key), bytes.Clone(c.Value)); err != nil {
				return err
			}
		}
	}
	if err != nil {
		return err
	}
	g.header.Point, g.header.Rewritten = old.header.Point, old.header.Position
	return g.finish()
}
