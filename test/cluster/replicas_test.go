//go:build unix

package cluster

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/tidemarkmq/tidemark/internal/remoting"
	"github.com/tidemarkmq/tidemark/test/harness"
)

const settle = "cluster status --wait 2m"

// replicas starts the nodes of broker-a, which list their own name servers beside the given ones.
func (s scene) replicas(nameServers ...string) *harness.Set {
	set, err := harness.NewSet(harness.SetOptions{Options: harness.Options{Binary: binary, Dir: s.TempDir()}})
	s.check(err)
	s.Cleanup(func() {
		set.Close()
		for _, n := range set.Nodes {
			if s.Failed() {
				s.Logf("%s:\n%s", n.Name, n.Log())
			}
		}
	})
	for _, n := range set.Nodes {
		nameServers = append(nameServers, n.NameServer)
	}
	for _, n := range set.Nodes {
		n.Configure(clusterTOML("broker-a", nameServers...))
	}
	s.check(set.Start())
	s.run(set.Nodes[0].Broker, settle)
	return set
}

// follows waits until a name server routes to whichever of the nodes leads.
func (s scene) follows(nameServer string, set *harness.Set, among ...*harness.Node) (leader *harness.Node) {
	s.Helper()
	conn := s.dial(nameServer)
	s.await(func() (err error) {
		leader, err = set.Leader(among...)
		s.check(err)
		var route remoting.Route
		if err = conn.DoJSON(s.Context(), remoting.GetRoute, nil, &route, remoting.String("topic", remoting.TemplateTopic)); err != nil {
			return err
		}
		for _, b := range route.Brokers {
			if b.Addresses[remoting.MasterID] == leader.Address {
				return nil
			}
		}
		return fmt.Errorf("%s leads at %s, and the route has %v", leader.Name, leader.Address, route.Brokers)
	})
	return leader
}

func TestAnOutsideNameServerFollowsTheLeader(t *testing.T) {
	s := begin(t)
	nameServer := s.start("broker-b").NameServer
	set := s.replicas(nameServer)
	old := s.follows(nameServer, set)
	s.check(syscall.Kill(old.Pid(), syscall.SIGSTOP))
	s.follows(nameServer, set, set.Others(old)...)
	s.check(syscall.Kill(old.Pid(), syscall.SIGCONT))
	s.run(old.Broker, settle)
	s.follows(nameServer, set)
	s.check(set.Lead(old))
	s.follows(nameServer, set).Kill()
	s.follows(nameServer, set)
}

func TestReplaceANodeAndRecoverFromTheLossOfAMajority(t *testing.T) {
	s := begin(t)
	set := s.replicas()
	survivor, lost := set.Nodes[0], set.Nodes[1]
	// A command may meet an election, on a busy machine.
	s.await(func() error { return survivor.Command("send", "orders", "kept", "--key", "k").Run() })
	lost.Kill()
	s.eventually(survivor.Broker, "doctor", "broker cluster replace "+lost.Name)
	s.eventually(survivor.Broker, "cluster replace "+lost.Name+" --execute", "is vacant")
	s.check(os.RemoveAll(filepath.Join(lost.Dir, "data")))
	s.check(lost.Launch())
	s.run(survivor.Broker, settle)

	for _, n := range set.Others(survivor) {
		n.Kill()
	}
	s.eventually(survivor.Broker, "cluster status", "there is no majority")
	s.eventually(survivor.Broker, "doctor", "CRITICAL (replication)")
	survivor.Kill()
	var preview struct{ Term, Index uint64 }
	s.check(json.Unmarshal([]byte(s.run(survivor.Broker, "cluster recover --json", `"executed":false`)), &preview))
	s.run(survivor.Broker, "cluster recover --execute", fmt.Sprintf("term %d, index %d", preview.Term, preview.Index), "single broker")
	survivor.TOML = ""
	s.check(survivor.Start())
	s.run(survivor.Broker, "message --topic orders --key k", "kept")
}
