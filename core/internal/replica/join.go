package replica

import (
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
)

func replaceCure(name string) string {
	return fmt.Sprintf("run `broker cluster replace %s --execute` on another node, and start this one with an empty data directory", name)
}

// identify gives a new directory its identity. One with a single broker's data stays as it is until it founds a set.
func (n *Node) identify() error {
	l := n.log
	if l.ID != 0 && l.Name != n.Name && l.Set != "" {
		return fmt.Errorf("data directory %s is node %s's, and replication.node is %q; correct the name, or give this node a directory of its own", n.Store.Dir, l.Name, n.Name)
	}
	fresh := l.Name != n.Name
	if fresh {
		l.Name, l.ID = n.Name, newID()
	}
	if n.id = l.ID; fresh && l.store.Applied() == 0 {
		return l.save()
	}
	return nil
}

// examine acts on what the other nodes say: it has the node found or join a set,
// or returns why it may not go on.
func (n *Node) examine() error {
	if n.log.Set != "" {
		return n.checkStanding()
	}
	var newest *report
	for name := range n.Peers {
		if r := n.heard.from(name); r != nil && r.Set != "" && (newest == nil || r.Roster.Index > newest.Roster.Index) {
			newest = r
		}
	}
	if newest != nil {
		return n.join(newest)
	}
	return n.found()
}

func (n *Node) checkStanding() error {
	l := n.log
	rosters, strangers := []roster{l.Roster}, map[string][]string{}
	for _, r := range n.heard.all() {
		if r.Set == l.Set {
			rosters = append(rosters, r.Roster)
		} else if _, listed := n.Peers[r.Name]; listed && r.Set != "" {
			strangers[r.Set] = append(strangers[r.Set], r.Name)
		}
	}
	for set, names := range strangers {
		if len(names) >= majority(len(n.Peers)) {
			return fmt.Errorf("data directory %s holds another cluster's data: it is of the set %s, and %s are of %s; correct data_dir or replication.peers, or %s",
				n.Store.Dir, l.Set, strings.Join(names, " and "), set, replaceCure(n.Name))
		}
	}
	for _, r := range rosters {
		if _, seated := r.heldBy(n.id); !seated && r.Index >= l.Seated {
			// The operator who removed it may be waiting for the answer through it.
			if n.unseated++; n.raft != nil && n.unseated < electionTicks {
				return nil
			}
			return fmt.Errorf("this node has been removed or replaced, and its data is out of date; to bring it back, see that `broker cluster status` lists a vacant seat %s "+
				"(`broker cluster add` makes one), and start it with an empty data directory", n.Name)
		}
	}
	return nil
}

// join follows the newest roster that another node has shown.
func (n *Node) join(other *report) error {
	l := n.log
	s, listed := other.Roster.named(n.Name)
	switch {
	case l.store.Applied() > 0:
		return fmt.Errorf("data directory %s holds a single broker's data, and %s belongs to a set that has data of its own; "+
			"only an empty node can join, so move the directory away", n.Store.Dir, other.Name)
	case other.Roster.Index == 0: // it has only just joined itself
		return nil
	case !listed:
		return fmt.Errorf("the set has no node %s; run `broker cluster add %s %s` on one of its nodes first", n.Name, n.Name, n.Peers[n.Name])
	case s.ID == 0: // the leader will seat it
		return nil
	case s.ID != n.id:
		return fmt.Errorf("the set already has a node %s, with another data directory. If that node still exists, this one needs a name of its own and `broker cluster add`. "+
			"If its disk was lost or wiped, it has forgotten what it promised: %s", n.Name, replaceCure(n.Name))
	}
	l.Set, l.Seated = other.Set, other.Roster.Index
	n.Logger.Info("joined", "set", l.Set, "node", n.Name)
	return n.enter()
}

// found begins a set, if every peer has said that it has none and this node is the
// one to do it. Fewer than all could be wiped nodes, beginning a second set beside the first.
func (n *Node) found() error {
	l := n.log
	names := slices.Sorted(maps.Keys(n.Peers))
	var seats []seat
	var withData []string
	for _, name := range names {
		r := n.heard.from(name)
		if name == n.Name {
			r = n.report.Load()
		}
		if r == nil {
			return nil
		}
		if !slices.Equal(r.Peers, names) {
			n.warn("the nodes cannot form a set, as their replication.peers differ", "here", names, name, r.Peers)
			return nil
		}
		if r.Position > 0 {
			withData = append(withData, name)
		}
		seats = append(seats, seat{Name: name, Address: n.Peers[name], ID: r.ID, Voter: true})
	}
	switch {
	case len(withData) > 1 && slices.Contains(withData, n.Name):
		return fmt.Errorf("%s each have data of their own; a set begins with one node's data, so move the others' data directories away", strings.Join(withData, " and "))
	case append(withData, names...)[0] != n.Name:
		return nil
	}
	for i, s := range seats {
		// A node with data serves on alone while the others copy it.
		if len(withData) > 0 && s.Name != n.Name {
			seats[i].ID, seats[i].Voter = 0, false
		}
	}
	l.Set, l.Seated, l.Roster = strings.ToLower(rand.Text()[:12]), 1, roster{1, seats}
	l.Base, l.From = point{1, 1}, l.store.Applied()
	l.saved.Term, l.Commit, l.last, l.applied = 1, 1, 1, 1
	n.Logger.Info("founded", "set", l.Set, "nodes", describe(l.Roster))
	return n.enter()
}

func (n *Node) enter() error {
	if err := n.log.save(); err != nil {
		return err
	}
	defer n.publish()
	return n.startRaft()
}
