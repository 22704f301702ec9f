package replica

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidemarkmq/tidemark/internal/adminapi"
)

// Problem says why clients cannot be served through this node now. It is empty if they can.
func (n *Node) Problem() string {
	own, leader := n.report.Load(), n.route.Load().name
	if leader != "" {
		switch r := n.reportOf(leader); {
		case r == nil:
			return fmt.Sprintf("node %s cannot reach the leader, %s", n.Name, leader)
		case r.Stalled:
			return "no majority can store messages: too many nodes are down, out of space or still copying; see \"broker cluster status\""
		case !r.Serving:
			return adminapi.LeaderChanging
		}
		return ""
	}
	var silent []string
	voters := n.knownMembership(own).voters()
	for _, s := range voters {
		if r := n.reportOf(s.Name); r == nil || own.Set != "" && r.ID != s.ID {
			silent = append(silent, s.Name)
		}
	}
	missing := strings.Join(silent, " and ")
	switch {
	case own.Set == "" && len(silent) > 0:
		return fmt.Sprintf("node %s has yet to join a set, and waits for %s to answer", n.Name, missing)
	case own.Set == "":
		return fmt.Sprintf("node %s has yet to join a set", n.Name)
	case len(voters)-len(silent) < majority(len(voters)):
		return fmt.Sprintf("there is no majority: node %s needs %d of %d voters, and cannot reach %s", n.Name, majority(len(voters)), len(voters), missing)
	case len(silent) > 0 && (own.SuspectLog || slices.ContainsFunc(n.reports.all(), func(r *report) bool { return r.SuspectLog })):
		return fmt.Sprintf("a node may have lost the end of its log, so the election waits for %s", missing)
	}
	return "a leader is being elected; try again"
}

// knownMembership is the newest membership of this node's set that it knows of, or else the peers in its file.
func (n *Node) knownMembership(own *report) membership {
	newest := own.Membership
	for _, r := range n.reports.all() {
		if r.Set == own.Set && r.Membership.Index > newest.Index {
			newest = r.Membership
		}
	}
	if newest.Index == 0 {
		for _, name := range own.Peers {
			newest.Slots = append(newest.Slots, slot{Name: name, Voter: true})
		}
	}
	return newest
}

// Status is the set as this node sees it.
func (n *Node) Status() adminapi.Replication {
	own, leader := n.report.Load(), n.route.Load()
	status := adminapi.Replication{Node: n.Name, ID: own.Set, Leader: leader.name, Term: own.Term, Problem: n.Problem(), FormatLevel: own.level()}
	var furthest int64
	for _, s := range n.knownMembership(own).Slots {
		node := adminapi.ReplicaNode{Name: s.Name, Address: own.addresses[s.Name], Role: roleOf(s, leader.id)}
		switch r := n.reportOf(s.Name); {
		case r == nil:
			if fault := n.reports.linkError(s.Name); fault != nil {
				node.Problem = fault.Error()
			}
		case r.Set != own.Set && r.Set != "" && own.Set != "":
			node.Problem = "the node at its address has another cluster's data"
		case r.ID != s.ID && s.ID != 0:
			node.Problem = "the node at its address has another data directory"
		default:
			node.Reachable, node.Version, node.Advertise, node.Position, node.Snapshot, node.Problem = true, r.Version, r.Broker, r.Position, r.Snapshot, r.Problem
			node.NewestFormatLevel, node.Damaged = r.newestLevel(), r.Damaged
			furthest = max(furthest, r.Position)
		}
		status.Nodes = append(status.Nodes, node)
	}
	for i, node := range status.Nodes {
		if node.Reachable {
			status.Nodes[i].BehindBytes = furthest - node.Position
		}
	}
	slices.SortFunc(status.Nodes, func(a, b adminapi.ReplicaNode) int { return strings.Compare(a.Name, b.Name) })
	return status
}

func roleOf(s slot, leader uint64) string {
	switch {
	case s.ID == 0:
		return adminapi.RoleVacant
	case s.ID == leader:
		return adminapi.RoleLeader
	case s.Voter:
		return adminapi.RoleFollower
	}
	return adminapi.RoleLearner
}
