package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/routes"
	"github.com/tidemarkmq/tidemark/core/internal/store"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

// The nodes of a replicated broker are siblings. They have one broker name, which each leader takes over
// from the last, and the ports of all of them lead to the leader.

const (
	// siblingPrefix marks the listed name servers that are this broker's own. It is
	// stored, as a new leader cannot ask the node that it succeeds.
	siblingPrefix = "cluster/sibling/"
	// siblingPatience is how long a paused leader delays its successor's registration.
	siblingPatience = 500 * time.Millisecond
)

// Leadership gives the broker's replica set and term, which are zero on a single node.
func (m *Member) Leadership() (replicaSet string, term uint64) {
	if m == nil {
		return "", 0
	}
	return m.ReplicaSet, m.Term
}

func (m *Member) replicated() bool { return m.ReplicaSet != "" }

// checkSuccession is checkName for a replicated broker. That something listens at the holder's address proves
// nothing, so only an answer keeps the name from this leader: a stranger's, or a later leader's.
func (m *Member) checkSuccession(ctx context.Context, holder string) error {
	ctx, cancel := context.WithTimeout(ctx, siblingPatience)
	defer cancel()
	var answer Answer
	switch err := m.pool.call(ctx, holder, remoting.GetPeerReaders, Question{}, &answer); {
	case remoting.HasCode(err, remoting.NotSupported), remoting.HasCode(err, remoting.NoPermission):
		return routes.NameTaken(m.self.Name, holder)
	case err != nil: // it is dead, paused, or a node that knows of no leader
	case answer.Broker == m.self.Name && answer.ReplicaSet != m.ReplicaSet:
		return routes.NameTaken(m.self.Name, holder)
	case answer.ReplicaSet == m.ReplicaSet && answer.Term > m.Term:
		return routes.Superseded(m.self.Name, holder)
	}
	return nil
}

// outside lists the links that do not lead back to this broker. Only those can tell of other brokers.
func (m *Member) outside() []*link {
	return slices.DeleteFunc(slices.Clone(m.links), func(l *link) bool { return l.sibling.Load() })
}

// noteSibling leaves word for later leaders. If the log refuses, they find out by registering.
func (m *Member) noteSibling(nameServer string, sibling bool) {
	if sibling {
		_ = m.save(siblingPrefix+nameServer, true)
	} else {
		_ = m.Store.Append(store.Entry{Changes: []store.Change{{Key: siblingPrefix + nameServer}}}, nil)
	}
}
