package replica

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/storage/replica/peer"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
	"github.com/tidemarkmq/tidemark/internal/pause"
)

// A node whose data does not open cannot tell what it has acknowledged. So it stays out of Raft, and
// out of sight, until a leader that was elected without it has given it a snapshot: see giveSnapshot.

var (
	errNoGiver      = errors.New("no sound node of this release leads")
	errBeyondRepair = errors.New("it cannot be made good from the others")
)

// openLog opens the store and the log, and makes them good first if they are too damaged for that.
func (n *Node) openLog(ctx context.Context) (*raftLog, error) {
	if store.MetDamage(n.Store.Dir) { // which may be what ended the last run, and would end this one
		if err := n.healUnopened(ctx); err != nil {
			n.Logger.Warn("starting with data that is damaged", "error", err)
		}
	}
	l, damage := n.load()
	if !errors.Is(damage, store.ErrDamaged) {
		return l, damage
	}
	n.Logger.Error("this node's data is damaged, and it starts once it has a sound copy", "error", damage)
	for rest, said := n.newRest(), ""; ; {
		began := time.Now()
		err := n.healUnopened(ctx)
		if err == nil {
			return n.load()
		} else if errors.Is(err, errBeyondRepair) || errors.Is(err, store.ErrNewerFormat) {
			return nil, errors.Join(damage, err)
		}
		if err.Error() != said {
			said = err.Error()
			n.Logger.Warn("could not get a sound copy, and will keep trying", "error", err)
		}
		wait := n.ElectionTimeout
		if !errors.Is(err, errNoGiver) {
			wait = rest(began)
		}
		if !pause.For(ctx, wait) {
			return nil, damage
		}
	}
}

func (n *Node) load() (*raftLog, error) {
	st, err := store.Open(n.Store)
	if err != nil {
		return nil, err
	}
	l, err := loadLog(st, n.Logger)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("data directory %s: %w", n.Store.Dir, err), st.Close())
	}
	return l, nil
}

// healUnopened makes one try to replace all that is in the data directory, but the node's identity, term and vote.
func (n *Node) healUnopened(ctx context.Context) error {
	var own saved
	dir, err := store.LockUnopened(n.Store)
	if err == nil {
		defer dir.Close()
		err = json.Unmarshal(dir.Raft, &own)
	}
	if err != nil || own.Set == "" || own.Name != n.Name {
		return fmt.Errorf("%w, as it has no record of node %s's votes; %s", errBeyondRepair, n.Name, replaceCure(n.Name))
	}
	n.id = own.ID
	n.report.Store(&report{Name: n.Name, ID: n.id, Run: n.run, Set: own.Set, Term: own.Term, NewestLevel: dir.NewestLevel(), unopened: true})
	n.startAccepting()
	name, address, err := n.findGiver(ctx, own)
	if err != nil {
		return err
	}
	return n.askForSnapshot(ctx, name, address, func(conn *peer.Conn, leader *report) (err error) {
		defer func() { writeReceipt(conn, err) }()
		m, err := n.readSnapshot(ctx, conn, leader, new(transfer))
		if err == nil && m.GetTerm() < own.Term {
			err = errors.New("the snapshot is of an earlier term")
		}
		if err == nil {
			own, err = own.after(m.Snapshot)
		}
		if err == nil {
			if m.GetTerm() > own.Term {
				own.Term, own.Vote = m.GetTerm(), leader.ID
			}
			err = dir.Install(own.encode())
		}
		if err != nil {
			return errors.Join(fmt.Errorf("take a snapshot from %s: %w", name, err), store.Discard(n.Store))
		}
		n.Logger.Info(madeGood, "from", name)
		return nil
	})
}

// findGiver asks each node whether it leads.
func (n *Node) findGiver(ctx context.Context, own saved) (name, address string, _ error) {
	addresses := (&driver{Node: n, log: &raftLog{saved: own}}).addresses()
	if delete(addresses, n.Name); len(addresses) == 0 {
		return "", "", fmt.Errorf("%w, as there are none", errBeyondRepair)
	}
	for name, address := range addresses {
		conn, r, err := n.dial(ctx, name, address, hello{Purpose: forReport})
		if errors.Is(err, store.ErrNewerFormat) {
			return "", "", err
		} else if err != nil {
			continue
		}
		if conn.Close(); r.Set != own.Set {
			continue
		}
		if _, hasSlot := r.Membership.heldBy(own.ID); !hasSlot && r.Membership.Index >= own.JoinedAt {
			return "", "", fmt.Errorf("%w, as this node has been removed or replaced; start it with an empty data directory", errBeyondRepair)
		}
		if r.givesSnapshots() && !r.Damaged {
			return name, address, nil
		}
	}
	return "", "", errNoGiver
}
