package kv

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestSyncFollowsBadgerToNewFiles(t *testing.T) {
	dir := t.TempDir()
	db, err := Open(dir, Options{SmallSyncs: true, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	for i := range 40_000 { // past a memtable and a value log
		if err := db.Set(fmt.Append(nil, i), make([]byte, 64)); err != nil {
			t.Fatal(err)
		}
	}
	if err := db.Commit(); err != nil {
		t.Fatal(err)
	}
	if err := db.Sync(); err != nil {
		t.Fatal(err)
	}
	for _, pattern := range []string{"*.vlog", "*.mem"} {
		paths, _ := filepath.Glob(filepath.Join(dir, pattern))
		newest := paths[len(paths)-1]
		if !slices.ContainsFunc(db.files.logs, func(f *os.File) bool { return f.Name() == newest }) {
			t.Errorf("%s was not synced", newest)
		}
		if base := filepath.Base(newest); base == "000001.vlog" || base == "00001.mem" {
			t.Errorf("Badger never moved on from %s", base)
		}
	}
	db.files.logs[0].Close()
	if db.Sync() == nil {
		t.Error("a failed sync passed")
	}
}

func TestSyncValuesFollowsBadgerToANewValueLog(t *testing.T) {
	db, err := Open(t.TempDir(), Options{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	for i := range 40 {
		if err := errors.Join(db.Set(fmt.Append(nil, i), make([]byte, 64<<10)), db.Commit(), db.SyncValues()); err != nil {
			t.Fatal(err)
		}
		if logs := ValueLogs(db.files.dir); db.files.logs[0].Name() != logs[len(logs)-1] {
			t.Fatalf("after %d values, the newest of %v is not synced", i+1, logs)
		}
	}
	if logs := ValueLogs(db.files.dir); len(logs) < 2 {
		t.Errorf("Badger never moved on from %v", logs)
	}
}

func TestUnmappingLosesNothing(t *testing.T) {
	const logBytes = 4 << 20
	db, err := Open(t.TempDir(), Options{ValueLogBytes: logBytes, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	value := func(i int) []byte { return bytes.Repeat([]byte{byte(i + 1)}, unmapAt+i) }
	for i := range 8 {
		if err := errors.Join(db.Set([]byte{byte(i)}, value(i)), db.Commit(), db.Sync()); err != nil {
			t.Fatal(err)
		}
	}
	for i := range 8 {
		item, err := db.Get([]byte{byte(i)})
		if err == nil {
			err = item.Read(func(got []byte) error {
				if !bytes.Equal(got, value(i)) {
					t.Errorf("value %d has changed", i)
				}
				if cap(got) < logBytes {
					t.Errorf("value %d does not reach to the end of a mapping, so unmapTail does nothing", i)
				}
				return nil
			})
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestALongRunOfLargeValuesNeverOutgrowsAMapping(t *testing.T) {
	const logBytes, values = 1 << 20, 80
	dir := t.TempDir()
	db, err := Open(dir, Options{Mode: Mutable, ValueLogBytes: logBytes, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	value := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, 64<<10) }
	for i := range values {
		err = errors.Join(err, db.Set([]byte{byte(i)}, value(i)))
	}
	if err := errors.Join(err, db.Commit(), db.Sync()); err != nil {
		t.Fatal(err)
	}
	logs, _ := filepath.Glob(filepath.Join(dir, "*.vlog"))
	for _, path := range logs {
		if info, err := os.Stat(path); err != nil || info.Size() > 2*logBytes {
			t.Errorf("%s has outgrown its first mapping: %v", path, err)
		}
	}
	for i := range values {
		item, err := db.Get([]byte{byte(i)})
		if err == nil {
			err = item.Read(func(got []byte) error {
				if !bytes.Equal(got, value(i)) {
					return errors.New("it has changed")
				}
				return nil
			})
		}
		if err != nil {
			t.Fatalf("value %d: %v", i, err)
		}
	}
}
