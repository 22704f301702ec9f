package sealing

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store/disk"
	"github.com/tidemarkmq/tidemark/internal/config"
)

// Read gives the keys that cfg leads to. Replication's secret is the last, since all nodes have it already, unless it is kept in the data directory.
func Read(cfg *config.Config) (keys Keys, err error) {
	texts, err := cfg.ReadSealingKeys()
	if err != nil {
		return nil, err
	}
	own := len(texts)
	if r := cfg.Replication; r != nil && (r.Secret.Env != "" || r.Secret.File != "" && !cfg.InDataDir(r.Secret.File)) {
		secret, err := r.Secret.Read()
		if err != nil {
			return nil, fmt.Errorf("replication: %w", err)
		}
		texts = append(texts, secret)
	}
	for i, text := range texts {
		k, err := newKey(text)
		if err != nil {
			return nil, fmt.Errorf("the sealing key: %w", err)
		}
		k.Borrowed, keys = i >= own, append(keys, k)
	}
	return keys, nil
}

// Make is Read for a single broker that has no key. It first puts a new one in cfg.SealingFile, if that is a safe place.
func Make(cfg *config.Config) (Keys, error) {
	err := checkPlace(cfg)
	if err == nil {
		err = create(cfg)
	}
	if err != nil {
		return nil, fmt.Errorf("the broker has no sealing key, and cannot make %s: %w", cfg.SealingFile(), err)
	}
	return Read(cfg)
}

// checkPlace wants the key to last as long as the data. A container's own files do not last as long as its volumes.
func checkPlace(cfg *config.Config) error {
	var dir, data syscall.Stat_t
	switch err := errors.Join(syscall.Stat(cfg.Dir, &dir), syscall.Stat(cfg.DataDir, &data)); {
	case err != nil:
		return err
	case cfg.InDataDir(cfg.Dir):
		return errors.New("that is inside the data directory")
	case dir.Dev != data.Dev:
		return errors.New("that is on another file system than the data, and may not last as long")
	}
	return nil
}

// create names the file only once it is whole and on disk. It replaces none: another broker may share the directory.
func create(cfg *config.Config) error {
	f, err := os.CreateTemp(cfg.Dir, config.SealingFileName+".*")
	if err != nil {
		return errors.Unwrap(err) // without the temporary name
	}
	defer os.Remove(f.Name())
	_, err = fmt.Fprintln(f, rand.Text()+rand.Text())
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Link(f.Name(), cfg.SealingFile()); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return disk.SyncDir(cfg.Dir)
}
