package doctor

import (
	"cmp"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/tidemarkmq/tidemark/internal/adminapi"
)

// farBehind is more than a follower that keeps up has in flight.
const farBehind = 64 << 20

func (e *exam) replication(r adminapi.Replication) {
	report := func(problem, cure string) {
		e.report(adminapi.Finding{Check: "replication", Problem: problem, Cure: cure})
	}
	var voters, up int
	for _, n := range r.Nodes {
		if problem, cure := diagnoseNode(n); problem != "" {
			report(problem, cure)
		}
		if n.Votes() {
			voters++
		}
		if n.Votes() && n.Reachable {
			up++
		}
	}
	const grow = "run: broker cluster add NAME ADDRESS"
	switch majority := voters/2 + 1; {
	case r.Leader == "" || r.Problem != "":
		e.report(adminapi.Outage(cmp.Or(r.Problem, "there is no leader")))
	case up <= majority:
		cure := "bring the other nodes up, and stop none meanwhile"
		if len(r.Nodes) < 3 {
			cure = "it takes three nodes to survive the loss of one; " + grow
		}
		report(fmt.Sprintf("there is no failure to spare: %d of %d voters are up, and it takes %d to serve clients", up, voters, majority), cure)
	}
	if voters > 2 && voters%2 == 0 && voters == len(r.Nodes) {
		report(fmt.Sprintf("%d voters survive no more failures than %d do, and a split into halves stops both", voters, voters-1),
			grow+", or: broker cluster remove NODE")
	}
}

func diagnoseNode(n adminapi.ReplicaNode) (problem, cure string) {
	const follow = "follow it with: broker cluster status --wait 1h"
	node, size := fmt.Sprintf("node %s at %s", n.Name, n.Address), func(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }
	switch {
	case n.Role == adminapi.RoleVacant:
		problem = "the seat of " + node + " is vacant"
		cure = "start that node with an empty data directory, or run: broker cluster remove " + n.Name
	case !n.Reachable:
		problem = node + " cannot be reached"
		cure = "start it, or mend the network; if its data is lost, run: broker cluster replace " + n.Name
	case n.Snapshot != nil:
		problem = fmt.Sprintf("%s has copied %s of %s", node, size(n.Snapshot.Done), size(n.Snapshot.Total))
		cure = "this ends by itself; " + follow
	case n.Damaged:
		problem = node + " waits for a sound copy"
		cure = "it copies the data of a sound leader by itself, so bring up and upgrade the other nodes, and replace none; its log names the damage, which may mean a failing disk"
	case n.BehindBytes > farBehind:
		problem = fmt.Sprintf("%s is %s behind the leader", node, size(n.BehindBytes))
		cure = "if that does not shrink, look at its disk and its network; " + follow
	case n.Problem != "":
		problem, cure = node+" has a problem", "see that node's log"
	}
	if n.Problem != "" {
		problem += ": " + n.Problem
	}
	return problem, cure
}
