package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemarkmq/tidemark/core"
	"github.com/tidemarkmq/tidemark/internal/config"
)

// backupResult is what backup prints.
type backupResult struct {
	Path    string    `json:"path"`
	TakenAt time.Time `json:"taken_at"`
}

// restoreResult is what restore prints.
type restoreResult struct {
	Path string `json:"path"`
	core.Restored
}

func newBackup() *cobra.Command {
	return operates(&cobra.Command{
		Use:   "backup FILE",
		Short: "Copy all of a running broker's data but its bucket, as of one moment, to a new file or (-) to standard output",
	}, func(o *operator, args []string) error {
		path := args[0]
		if path == "-" {
			if isTerminal(o.cmd.OutOrStdout()) {
				return invalid("a backup is not text; redirect it, or name a file")
			}
			_, err := download(o, o.cmd.OutOrStdout())
			return err
		}
		if _, err := os.Lstat(path); err == nil {
			return statusError{exitConflict, fmt.Errorf("%s exists already, and a backup replaces nothing", path)}
		}
		// It gets its name only once it is whole and on disk.
		f, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.partial")
		if err != nil {
			return err
		}
		defer os.Remove(f.Name())
		takenAt, err := download(o, f)
		if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
			return err
		}
		if err := errors.Join(os.Rename(f.Name(), path), syncDirectory(filepath.Dir(path))); err != nil {
			return err
		}
		return o.print(backupResult{path, takenAt}, func(p *page) { p.line("%s holds the broker's data as of %s.", path, clock(takenAt)) })
	})
}

// download checks the backup while it copies it.
func download(o *operator, to io.Writer) (time.Time, error) {
	backup, err := o.api.Backup(o.cmd.Context())
	if err != nil {
		return time.Time{}, err
	}
	defer backup.Close()
	progress, end := o.meter("backing up")
	defer end()
	return core.CheckBackup(o.cmd.Context(), io.TeeReader(backup, to), progress)
}

func syncDirectory(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

func newRestore() *cobra.Command {
	return offline(&cobra.Command{
		Use:   "restore FILE",
		Short: "Fill a new or empty data directory from a backup, or (-) from standard input",
	}, cobra.ExactArgs(1), func(o *operator, dir string, args []string) error {
		backup := o.cmd.InOrStdin()
		if args[0] != "-" {
			f, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer f.Close()
			backup = f
		}
		progress, end := o.meter("restoring")
		r, err := o.data(dir).Restore(o.cmd.Context(), backup, progress)
		if end(); err != nil {
			return fmt.Errorf("restore %s: %w", args[0], err)
		}
		return o.print(restoreResult{dir, r}, func(p *page) { showRestored(p, dir, r) })
	})
}

func showRestored(p *page, dir string, r core.Restored) {
	p.line("%s holds the data as of %s. The first start fences every group.", dir, clock(r.TakenAt))
	if r.LockedUsers > 0 {
		p.line("The passwords of %s are sealed with a key that is missing here. Put the original's sealing key, or its replication secret, in %s beside %s.",
			counted(r.LockedUsers, "user"), config.SealingFileName, config.FileName)
	}
	if r.Objects > 0 {
		p.line("The backup leaves %s in the bucket, so the broker needs the same archive.url.", counted(r.Objects, "object"))
	}
	showUnchecked(p, r.Unchecked)
	if r.MissingObjects > 0 {
		p.line(`The bucket has since lost or replaced %d of them. Before the first start, run "broker repair": it finds their messages in later objects.`, r.MissingObjects)
	}
	if r.HasArchive {
		p.line(`This broker will only read the archive. Once the original is gone for good, start it and run "broker archive take-over --execute".`)
	}
}
