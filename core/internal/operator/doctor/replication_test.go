package doctor

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidemarkmq/tidemark/internal/adminapi"
)

func TestReplicationFindings(t *testing.T) {
	kinds := map[string]adminapi.ReplicaNode{
		"up":      {Role: adminapi.RoleFollower, Reachable: true, BehindBytes: 1 << 20},
		"down":    {Role: adminapi.RoleFollower, Problem: "connection refused"},
		"slow":    {Role: adminapi.RoleFollower, Reachable: true, BehindBytes: 1 << 30},
		"full":    {Role: adminapi.RoleFollower, Reachable: true, Problem: "the disk is full"},
		"damaged": {Role: adminapi.RoleFollower, Reachable: true, Damaged: true, Problem: "its data is damaged"},
		"vacant":  {Role: adminapi.RoleVacant},
		"copying": {Role: adminapi.RoleLearner, Reachable: true, Snapshot: &adminapi.SnapshotProgress{Done: 1 << 20, Total: 1 << 30}},
	}
	for nodes, wants := range map[string][]string{
		"up up up":           nil,
		"up":                 {"no failure to spare: 1 of 1"},
		"up up":              {"it takes three nodes"},
		"up up down":         {"connection refused; start it, or mend the network; if its data is lost, run: broker cluster replace n3", "2 of 3 voters are up"},
		"up up up up down":   {"node n5 at host:5 cannot be reached"},
		"up up slow":         {"1.0 GiB behind"},
		"up up full":         {"the disk is full"},
		"up up damaged":      {"waits for a sound copy: its data is damaged; it copies"},
		"up up up up":        {"4 voters survive no more failures than 3"},
		"up up up up vacant": {"is vacant; start that node with an empty data directory"},
		"up up copying":      {"has copied 1.0 MiB of 1.0 GiB", "2 of 2 voters are up"},
		"up down down":       {"critical: clients cannot be served", "n2", "n3"},
	} {
		var r adminapi.Replication
		if nodes != "up down down" {
			r.Leader = "n1"
		}
		for i, kind := range strings.Fields(nodes) {
			n := kinds[kind]
			n.Name, n.Address = fmt.Sprint("n", i+1), fmt.Sprint("host:", i+1)
			r.Nodes = append(r.Nodes, n)
		}
		e := new(Doctor).begin(DefaultStuck)
		e.replication(r)
		got := e.end()
		if len(got) != len(wants) {
			t.Errorf("%s: got %+v, want %q", nodes, got, wants)
			continue
		}
		for i, f := range got {
			if text := fmt.Sprintf("%s: %s; %s", f.Severity, f.Problem, f.Cure); !strings.Contains(text, wants[i]) {
				t.Errorf("%s: got %q, want %q", nodes, text, wants[i])
			}
		}
	}
}
