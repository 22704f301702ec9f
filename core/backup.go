package core

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/catalog/access"
	"github.com/tidemarkmq/tidemark/core/internal/catalog/sealing"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
	"github.com/tidemarkmq/tidemark/internal/backupfile"
	"github.com/tidemarkmq/tidemark/internal/config"
)

// ErrDamaged is wrapped by the error for a backup that is cut short, or whose bytes have changed.
var ErrDamaged = store.ErrDamaged

// readBackup has read take a backup out of zstd, age or both, if it is in them.
func readBackup(backup io.Reader, identityFile string, read func(io.Reader) (*store.BackupHead, error)) (head *store.BackupHead, err error) {
	identities, err := backupfile.Identities(identityFile)
	if err != nil {
		return nil, err
	}
	err = backupfile.Read(backup, identities, func(plain io.Reader) error {
		head, err = read(plain)
		return err
	})
	if _, broken := errors.AsType[backupfile.BrokenError](err); broken {
		err = fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return head, err
}

// CheckBackup reads a backup to its end, fails unless it is whole, and says when it was taken. It may be compressed, encrypted or both.
func (d Data) CheckBackup(ctx context.Context, backup io.Reader, progress Progress) (time.Time, error) {
	return takenAt(readBackup(backup, d.IdentityFile, func(plain io.Reader) (*store.BackupHead, error) {
		return store.CheckBackup(ctx, plain, progress.call)
	}))
}

// CheckBackup is Data.CheckBackup for one that is not encrypted.
func CheckBackup(ctx context.Context, backup io.Reader, progress Progress) (time.Time, error) {
	return Data{}.CheckBackup(ctx, backup, progress)
}

// Restored is what Data.Restore did.
type Restored struct {
	TakenAt time.Time `json:"taken_at"`
	// HasArchive means that the backup's broker had a bucket. The restored one only reads that until it takes it over.
	HasArchive bool `json:"has_archive"`
	// Objects counts those that the backup leaves in the bucket, and MissingObjects those of them that are no longer there.
	// Data.Repair takes their messages from the objects that have replaced them.
	Objects        int `json:"objects"`
	MissingObjects int `json:"missing_objects"`
	Unchecked
	// LockedUsers counts the stored users whose passwords none of the configuration's sealing keys opens.
	LockedUsers int `json:"locked_users"`
}

// Restore fills a new or empty data directory from a backup, which may be compressed, encrypted or both, and looks for the objects that it needs.
// If it fails, it leaves no file there. The first start fences every group.
func (d Data) Restore(ctx context.Context, backup io.Reader, progress Progress) (r Restored, err error) {
	err = d.use(func(cfg *config.Config, o store.Options) error {
		head, err := d.restore(ctx, o, backup, progress)
		if err != nil {
			return err
		}
		missing, err := head.Missing(ctx, o.Bucket)
		keys, _ := sealing.Read(cfg) // the start says why they cannot be read
		r = Restored{time.UnixMilli(head.TakenAt), head.Claim != nil, len(head.Objects), missing, unchecked(len(head.Objects), err), access.CountLocked(o.Dir, keys)}
		return nil
	})
	return r, err
}

func (d Data) restore(ctx context.Context, o store.Options, backup io.Reader, progress Progress) (*store.BackupHead, error) {
	return readBackup(backup, d.IdentityFile, func(plain io.Reader) (*store.BackupHead, error) {
		return store.Restore(ctx, o, plain, progress.call)
	})
}

// Restore is Data.Restore for a data directory alone, and a backup that is not encrypted. It says when that was taken.
func Restore(ctx context.Context, dir string, backup io.Reader, progress Progress) (time.Time, error) {
	return takenAt(Data{}.restore(ctx, store.Options{Dir: dir}, backup, progress))
}

func takenAt(head *store.BackupHead, err error) (time.Time, error) {
	if err != nil {
		return time.Time{}, err
	}
	return time.UnixMilli(head.TakenAt), nil
}
