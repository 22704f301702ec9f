package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/config"
)

// nodes has the seats n1, n2 and so on, in the given roles. "down" is an unreachable follower.
func nodes(roles string) adminapi.Replication {
	r := adminapi.Replication{Node: "n1", ID: "5e7", Term: 4}
	for i, role := range strings.Fields(roles) {
		n := adminapi.ReplicaNode{Name: fmt.Sprint("n", i+1), Address: fmt.Sprint("127.0.0.1:", i+1), Role: role, Reachable: true, Position: 4096}
		switch role {
		case adminapi.RoleLeader:
			r.Leader = n.Name
		case adminapi.RoleLearner:
			n.Snapshot = &adminapi.SnapshotProgress{Done: 1 << 20, Total: 4 << 20}
		case adminapi.RoleVacant:
			n.Reachable = false
		case "down":
			n.Role, n.Reachable = adminapi.RoleFollower, false
		}
		r.Nodes = append(r.Nodes, n)
	}
	return r
}

// against runs a command against an admin port that gives each of states once, and then the last. It returns the changes asked for.
func against(t *testing.T, line string, states ...string) (out string, posts []string, err error) {
	var mu sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if body, _ := io.ReadAll(r.Body); r.Method == http.MethodPost {
			posts = append(posts, strings.TrimPrefix(r.URL.Path, adminapi.Prefix+"/replication/")+string(body))
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(nodes(states[0]))
		states = states[min(1, len(states)-1):]
	}))
	var text transcript
	root := newRoot()
	root.SetArgs(strings.Fields(strings.Replace(line+" --admin "+server.URL, "TYPED --admin "+server.URL, "--admin "+server.URL+" n", 1)))
	root.SetOut(&text)
	root.SetErr(&text)
	err = root.ExecuteContext(t.Context())
	server.Close()
	return text.String(), posts, err
}

func TestClusterCommands(t *testing.T) {
	const sound, electing, moved = "leader follower follower", "follower follower follower", "follower leader follower"
	type list = []string
	for _, c := range []struct {
		line         string
		states       list
		status       int
		wants, posts list
	}{
		{"cluster status", list{"leader down learner vacant"}, 0, list{"led by n1 in term 4", "unreachable", "copied 1.0 MiB of 4.0 MiB (25%)", "not started yet"}, nil},
		{"cluster status --json", list{electing}, exitCritical, list{`"leader":""`, "there is no leader"}, nil},
		{"cluster status --wait 1h", list{"leader follower learner", electing, moved}, 0, list{"n3: copied", "led by n2"}, nil},
		{"cluster status --wait 1ms", list{"leader follower vacant"}, 1, list{"stopped waiting"}, nil},
		{"cluster add N4 127.0.0.1:4", list{sound + " vacant"}, 0, list{"empty data directory", `node = "n4"`}, list{`nodes/n4/add{"address":"127.0.0.1:4"}`}},
		{"cluster add n4 host", list{sound}, exitInvalid, list{"not an address"}, nil},
		{"cluster remove n1", list{sound}, 0, list{"would hand over first", "2 voters, 2 up, with 0 failures to spare", "--execute"}, nil},
		{"cluster remove N3 --execute", list{sound, "leader follower"}, 0, list{"n3 is removed"}, list{"nodes/n3/remove{}"}},
		{"cluster remove n1 --execute", list{sound, sound, electing, moved}, 0, list{"handed over to n2"}, list{"handover{}", "nodes/n1/remove{}"}},
		{"cluster remove nn3 --execute", list{sound}, exitNotFound, list{`did you mean "n3"?`}, nil},
		{"cluster remove n2 --execute", list{"leader follower down"}, exitConflict, list{"no majority"}, nil},
		{"cluster remove n1 --execute", list{"leader vacant"}, exitConflict, list{"the only voter"}, nil},
		{"cluster remove n2 --execute", list{"follower down down"}, exitConflict, list{"cluster recover"}, nil},
		{"cluster replace n3 --json", list{"leader follower down"}, 0, list{`"address":"127.0.0.1:3","handover":false,"executed":false`}, nil},
		{"cluster replace n1 127.0.0.1:2 --execute", list{sound}, exitConflict, list{"the address of n2"}, nil},
		{"cluster replace n3 host:9 --execute", list{sound}, 0, list{`node = "n3"`}, list{`nodes/n3/replace{"address":"host:9"}`}},
		{"cluster handover n2", list{sound, sound, moved}, 0, list{"led by n2"}, list{`handover{"to":"n2"}`}},
		{"cluster handover n1", list{sound}, 0, list{"led by n1"}, nil},
		{"__complete cluster remove TYPED", list{sound}, 0, list{"n1 n2 n3"}, nil},
	} {
		out, posts, err := against(t, c.line, c.states...)
		status := 0
		if err != nil {
			status = exitStatus(err)
		}
		if want, lacks := missing(fmt.Sprint(out, err), c.wants); lacks || status != c.status || !slices.Equal(posts, c.posts) {
			t.Errorf("%s gave status %d after %q, and lacks %q:\n%s%v", c.line, status, posts, want, out, err)
		}
	}
	newSite(t, "").fails(exitNotFound, "cluster status --wait 1h", "not replicated")
}

func TestTheLinesForANewNodeAreAConfiguration(t *testing.T) {
	out, _, err := against(t, "cluster add n2 127.0.0.1:2", "leader vacant")
	must(t, err)
	cfg, err := config.Parse(strings.Split(out, "\n\n")[1], ".")
	if err != nil || cfg.Replication.Listen != "127.0.0.1:2" || len(cfg.Replication.Peers) != 2 {
		t.Errorf("%s gave %+v, %v", out, cfg, err)
	}
}

func TestAFollowerHasCaughtUpOnceItHasWhatTheLeaderHad(t *testing.T) {
	lacks, r := unsettled(), nodes("leader follower")
	for _, step := range []struct {
		leader, follower int64
		settled          bool
	}{{100, 90, false}, {200, 99, false}, {300, 200, true}} {
		r.Nodes[0].Position, r.Nodes[1].Position, r.Nodes[1].BehindBytes = step.leader, step.follower, step.leader-step.follower
		if got := lacks(r); (got == "") != step.settled {
			t.Errorf("%+v: %q", step, got)
		}
	}
}
