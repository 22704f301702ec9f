package access

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/catalog/sealing"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
	"github.com/tidemarkmq/tidemark/internal/pause"
)

// Whoever leads seals every stored password with the first of its keys that all nodes have. That one rule
// migrates the passwords of an earlier release, changes the key, and keeps them readable after a failover.

const (
	sealEvery = time.Second // for what the other nodes report, and after a failure
	sealBatch = 1 << 20     // bytes in one entry
)

var (
	errEarlierRelease = errors.New("a node may run an earlier release, which cannot read a sealed password")
	errNoSharedKey    = errors.New("the nodes have no sealing key in common")
)

// chooseKey gives the key to seal with, and whether every node is known to have it. The caller holds l.changing.
func (l *List) chooseKey() (_ *sealing.Key, certain bool, _ error) {
	if l.store.Level() < store.Level3 {
		return nil, false, errEarlierRelease
	}
	now := *l.current.Load()
	if l.options.NodeKeys == nil {
		if len(now.keys) == 0 {
			keys, err := sealing.Make(now.config)
			if err != nil {
				return nil, false, err
			}
			l.options.Logger.Warn("made a key for stored users' passwords; keep a copy of it, since no backup has it", "file", now.config.SealingFile())
			settings := *now.Settings
			settings.keys, now.Settings = keys, &settings
			l.current.Store(&now)
		}
		return now.keys[0], true, nil
	}
	others, all := l.options.NodeKeys()
	shared := slices.DeleteFunc(slices.Clone(now.keys), func(k *sealing.Key) bool { return len(lacking(others, k.ID)) > 0 })
	if len(shared) == 0 {
		return nil, false, errNoSharedKey
	}
	if !all { // the node that is down has most likely the key that is in use
		for _, a := range now.stored {
			if k := shared.Find(a.keyID()); k != nil {
				return k, false, nil
			}
		}
	}
	return shared[0], all, nil
}

// lacking names the nodes that do not have a key.
func lacking(nodes map[string][]string, id string) (names []string) {
	for name, ids := range nodes {
		if !slices.Contains(ids, id) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// sealNew gives the account of a user with a new password. Only for the sake of an earlier release is that left as it is.
func (l *List) sealNew(u *User) (account, error) {
	key, _, err := l.chooseKey()
	if errors.Is(err, errEarlierRelease) {
		return account{User: u}, nil
	} else if err != nil {
		return account{}, fmt.Errorf("%w: a password is stored only sealed, but %w; %s", ErrInvalid, err, l.keyCure())
	}
	return account{User: u, sealed: key.Seal(u.Name, u.Secret)}, nil
}

// Run keeps the passwords sealed with the right key, until ctx ends.
func (l *List) Run(ctx context.Context) {
	for pause.For(ctx, sealEvery) {
		l.Seal()
	}
}

// Seal seals the passwords that are not sealed with the right key. What hinders that is logged once, and is among the Findings.
func (l *List) Seal() {
	l.changing.Lock()
	defer l.changing.Unlock()
	err := l.reseal()
	if last := l.hindrance.Swap(&err); err != nil && (last == nil || *last == nil) && !errors.Is(err, store.ErrNotLeader) {
		l.options.Logger.Warn("stored users' passwords cannot be sealed for now", "cause", err)
	}
}

func (l *List) reseal() error {
	readable := slices.DeleteFunc(slices.Collect(maps.Values(l.current.Load().stored)), func(a account) bool { return a.locked })
	if len(readable) == 0 {
		return nil
	}
	key, certain, err := l.chooseKey()
	if err != nil {
		return err
	}
	due := slices.DeleteFunc(readable, func(a account) bool { return a.keyID() == key.ID })
	if len(due) == 0 || !certain {
		return nil
	}
	now := *l.current.Load()
	now.stored = maps.Clone(now.stored)
	entry, size := store.Entry{Purge: keyPrefix, Sync: true}, 0
	for i, a := range due {
		a.sealed = key.Seal(a.Name, a.Secret)
		c := a.change()
		now.stored[a.Name], entry.Changes = a, append(entry.Changes, c)
		if size += len(c.Value); size >= sealBatch || i == len(due)-1 {
			if err := l.write(entry); err != nil {
				return err
			}
			entry.Changes, size = nil, 0
		}
	}
	l.current.Store(&now)
	l.options.Logger.Info("sealed stored users' passwords; their earlier copies are being erased", "users", len(due), "key", key.ID)
	return nil
}

func (l *List) write(e store.Entry) error {
	_, err := l.store.Write(e)
	if err == nil && e.Purge != "" {
		l.options.Purged()
	}
	return err
}
