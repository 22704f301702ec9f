package kv

import (
	"bytes"
	"errors"

	"github.com/dgraph-io/badger/v4/y"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store/disk"
)

// The value log of an AppendOnly database has each key beside its value. So a sync of that one file is enough: what
// a power cut takes from the write-ahead log is put back from there.

// relistBytes bounds the values whose keys a power cut can take once they are synced, and so what Relist must write again.
const relistBytes = 4 << 20

// SyncValues is Sync for an AppendOnly database that is given to Relist after a crash. It does not cover values under 32 bytes.
func (d *DB) SyncValues() error {
	// Until it has a value log's worth, Badger has begun no other.
	if written := d.written.Load(); written-d.syncedWhole >= relistBytes || written >= d.maxTxn {
		d.syncedWhole = written
		return d.Sync()
	}
	d.unmapTail()
	return disk.SyncData(d.files.logs[0])
}

// EachValue visits what the value logs in dir hold, each as far as it is sound. A key and a value are valid only during their visit.
func EachValue(dir string, visit func(key, value []byte) error) error {
	for _, path := range ValueLogs(dir) {
		err := disk.Map(path, func(b []byte) error {
			for b = b[min(len(b), logHeader):]; ; {
				e, ok := readLogEntry(b)
				if !ok {
					return nil
				}
				if err := visit(y.ParseKey(e.key), e.value); err != nil {
					return err
				}
				b = b[e.size:]
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Relist writes again each value of the value logs that its key does not lead to, if the key has a prefix.
// No such key may have been given two values. room is asked before each write.
func (d *DB) Relist(prefix byte, room func(size int64) error) error {
	return EachValue(d.files.dir, func(key, value []byte) error {
		if key[0] != prefix {
			return nil
		}
		// A key can also outlive its value, if the power was cut during an earlier Relist.
		listed := false
		item, err := d.Get(key)
		if err == nil {
			err = item.Read(func(found []byte) error {
				listed = bytes.Equal(found, value)
				return nil
			})
		}
		if listed || err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		if err := room(int64(len(value))); err != nil {
			return err
		}
		return errors.Join(d.Set(bytes.Clone(key), bytes.Clone(value)), d.Commit())
	})
}
