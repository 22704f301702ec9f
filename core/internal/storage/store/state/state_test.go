package state

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store/disk"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *State {
	s, err := Open(dir, slog.New(slog.DiscardHandler))
	must(t, err)
	return s
}

func apply(s *State, changes ...Change) {
	s.Apply(changes, Point{Position: s.Applied().Position + 1})
}

func synced() error { return nil }

func key(n int) string { return fmt.Sprintf("%06d", n) }

func TestStateMatchesAMap(t *testing.T) {
	r, dir := rand.New(rand.NewPCG(1, 2)), t.TempDir()
	s, model := open(t, dir), map[string]string{}
	defer func() { s.Close() }()
	const keys = 400
	change := func() {
		first, erase := r.IntN(keys), r.IntN(2) == 0
		for n := range 1 + r.IntN(2)*r.IntN(100) { // runs of deletions make gaps
			c := Change{Key: key(first + n)}
			if delete(model, c.Key); !erase {
				c.Value = fmt.Append(nil, r.Int())
				model[c.Key] = string(c.Value)
			}
			apply(s, c)
		}
	}
	check := func() {
		from, to, reverse, limit := key(r.IntN(keys/20)*20), key(r.IntN(keys+100)), r.IntN(3) == 0, 1+r.IntN(150)
		var got, want []string
		for _, k := range slices.Sorted(maps.Keys(model)) {
			if from <= k && k < to {
				want = append(want, k+model[k])
			}
		}
		if reverse {
			slices.Reverse(want)
		}
		must(t, s.Walk(from, to, reverse, func(k string, v []byte) bool {
			if got = append(got, k+string(v)); r.IntN(100) == 0 {
				change() // must not show in this walk
			}
			return len(got) < limit
		}))
		if want = want[:min(limit, len(want))]; !slices.Equal(got, want) {
			t.Fatalf("[%s, %s) reverse=%v:\n got %v\nwant %v", from, to, reverse, got, want)
		}
		if value, err := s.Get(from); string(value) != model[from] || errors.Is(err, ErrNotFound) != (model[from] == "") {
			t.Fatalf("Get(%s) = %q, %v", from, value, err)
		}
	}
	for step := range 1200 {
		change()
		check()
		check()
		if step%100 == 99 { // with both overlays in use
			must(t, s.Checkpoint(func() error { change(); check(); check(); return nil }))
		}
		if step%500 == 250 {
			must(t, s.Checkpoint(synced))
			s.Close()
			s = open(t, dir)
		}
	}
}

func TestWalkJumpsOverDeletedKeys(t *testing.T) {
	s := open(t, t.TempDir())
	defer s.Close()
	for n := range 2000 {
		apply(s, Change{key(n), []byte{}})
	}
	must(t, s.Checkpoint(synced))
	for n := range 1500 {
		apply(s, Change{Key: key(n)})
		must(t, s.Walk("0", key(n+10), false, func(string, []byte) bool { return false }))
	}
	w, err := s.beginWalk("0", "1", false)
	must(t, err)
	defer w.end()
	if w.from != key(1500) {
		t.Errorf("a walk would begin at %q", w.from)
	}
}

func TestGapMissesNoKeyPutDuringItsWalk(t *testing.T) {
	s := open(t, t.TempDir())
	defer s.Close()
	w, err := s.beginWalk("0", "1", false)
	must(t, err)
	apply(s, Change{key(5), []byte{}})
	w.passed = worthAGap
	w.settle("1")
	w.end()
	found := false
	must(t, s.Walk("0", "1", false, func(string, []byte) bool { found = true; return true }))
	if !found {
		t.Error("the key is hidden")
	}
}

func TestCompactGivesDiskBack(t *testing.T) {
	dir := t.TempDir()
	s, value := open(t, dir), make([]byte, 1000)
	for n := range 20_000 {
		apply(s, Change{key(n), value})
	}
	must(t, s.Checkpoint(synced))
	full := disk.Usage(dir)
	for n := range 19_900 {
		apply(s, Change{Key: key(n)})
	}
	must(t, s.Checkpoint(synced))
	count, point := 0, s.Applied()
	must(t, s.Walk("0", "1", false, func(string, []byte) bool {
		if count++; count == 1 { // the walk keeps the old database alive
			must(t, s.Compact(t.Context(), 1<<40, 0))
		}
		return true
	}))
	if left := disk.Usage(dir); count != 100 || left > full/4 || s.Unsaved() != 0 {
		t.Errorf("%d keys take %d bytes, down from %d, with %d unsaved", count, left, full, s.Unsaved())
	}
	s.Close()
	s = open(t, dir)
	defer s.Close()
	if got, err := s.Get(key(19_999)); err != nil || len(got) != len(value) || s.Applied() != point {
		t.Errorf("after reopening: %d bytes, %v, at %v", len(got), err, s.Applied())
	}
}

func TestFailedLogSyncSavesNothing(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	apply(s, Change{"k", []byte("v")})
	failure := errors.New("no disk")
	if err := s.Checkpoint(func() error { return failure }); !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
	_, err := s.Get("k")
	must(t, err)
	s.Close()
	s = open(t, dir)
	defer s.Close()
	if _, err := s.Get("k"); !errors.Is(err, ErrNotFound) {
		t.Errorf("the checkpoint is ahead of the log: %v", err)
	}
}
