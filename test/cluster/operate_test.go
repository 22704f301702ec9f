package cluster

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/remoting"
	"github.com/tidemarkmq/tidemark/test/harness"
)

func hasLane(page []byte, lane string, offset int64) bool {
	var g adminapi.Group
	if json.Unmarshal(page, &g) != nil {
		return false
	}
	for _, t := range g.Positions {
		for _, q := range t.Queues {
			if at, ok := q.Lanes[lane]; ok && at == offset {
				return true
			}
		}
	}
	return false
}

func TestCommandsCoverAllBrokers(t *testing.T) {
	s := begin(t)
	a := s.start("broker-a")
	b := s.join("broker-b", a.NameServer)
	s.run(a, "topic create orders --queues 1")
	s.put(a.Address, "orders", 0, "t", "a", 3)
	s.put(b.Address, "orders", 0, "t", "b", 4)
	s.run(a, "reset g --topic orders --to earliest --new --execute", "broker-a/0", "broker-b/0")
	s.eventually(b, "lag g", "On broker broker-a")
	s.run(b, "lag g", "On broker broker-a", "On broker broker-b", "In all: 7 messages")
	s.run(a, "explain g", "7 messages behind", "On broker broker-b")

	// What one broker refuses moves nothing on the other.
	out, _ := a.Command("reset", "g", "--topic", "orders", "--to", "4", "--execute").CombinedOutput()
	s.contains(string(out), "broker-a: offset 4 is in no chosen queue")
	s.run(a, "lag g", "In all: 7 messages")

	var plan adminapi.Plan
	s.check(json.Unmarshal([]byte(s.run(a, "reset g --topic orders --to latest --execute --json")), &plan))
	if plan.Skipped != 7 {
		t.Fatalf("the plan is %+v", plan)
	}
	s.run(b, "lag g", "In all: 0 messages")
	s.run(b, "undo "+plan.Operation+" --execute", "7 messages replayed")
	s.run(a, "reset g --topic orders --queue 0 --broker broker-b --shift 1 --execute", "1 message skipped")
	var list adminapi.Groups
	s.check(json.Unmarshal([]byte(s.run(a, "lag --json")), &list))
	if len(list.Groups) != 1 || list.Groups[0].Lag != 6 {
		t.Fatalf("the groups are %+v", list)
	}

	b.Kill()
	for _, line := range []string{"lag", "lag g", "explain g", "reset g --topic orders --to latest"} {
		s.run(a, line, "broker-b could not be reached")
	}
}

// refused runs a broker that must not start.
func (s scene) refused(b *harness.Broker, want ...string) {
	s.Helper()
	if b.Start() == nil {
		s.Fatal("the broker started")
	}
	s.contains(b.Log(), want...)
}

func TestANameThatIsHeldIsRefused(t *testing.T) {
	s := begin(t)
	a := s.start("broker-a")
	b := s.join("broker-b", a.NameServer)
	s.refused(s.broker("broker-a", a.NameServer), "broker-a is the live broker at "+a.Address)
	s.refused(s.broker("broker-b", a.NameServer), "broker-b is the live broker at "+b.Address)
	b.Kill()
	s.routed(a.NameServer, "broker-b")
	s.join("broker-b", a.NameServer)
	s.routed(a.NameServer, "broker-b", "broker-b")
}

func TestAnUnreachableNameServerIsRetried(t *testing.T) {
	s := begin(t)
	a, b := s.broker("broker-a"), s.broker("broker-b")
	a.TOML, b.TOML = clusterTOML("broker-a", a.NameServer, b.NameServer), clusterTOML("broker-b", a.NameServer, b.NameServer)
	s.check(b.Start())
	s.create(b.Address, "orders", 1, 1)
	s.contains(doctor(b), "name server "+a.NameServer, "the name servers could not be asked")
	s.check(a.Start())
	s.routed(a.NameServer, "orders", "broker-b")
	s.routed(b.NameServer, "broker-a", "broker-a")
	s.await(func() error {
		if out := doctor(b); strings.Contains(out, "name server") {
			return fmt.Errorf("doctor says: %s", out)
		}
		return nil
	})
	_, err := s.dial(b.Address).Do(s.Context(), remoting.DeleteTopic, nil, remoting.String("topic", "orders"))
	s.check(err)
	s.routed(a.NameServer, "orders")
}

func TestRegisteringNeedsAnAdministrator(t *testing.T) {
	s := begin(t)
	secret := filepath.Join(t.TempDir(), "secret")
	s.check(os.WriteFile(secret, []byte("made-up-for-this-test"), 0o600))
	// It goes on from the [cluster] table.
	user := fmt.Sprintf("user = 'root'\n[acl.user.root]\nsecret_file = %q\nadmin = true\n", secret)
	a := s.broker("broker-a")
	a.TOML += user
	s.check(a.Start())

	b := s.start("broker-b", a.NameServer)
	s.eventually(b, "doctor", "registering with name server "+a.NameServer)
	b.TOML += user
	s.check(b.Restart())
	if out := doctor(b) + s.run(a, "lag"); strings.Contains(out, "name server") || strings.Contains(out, "reached") {
		t.Fatal(out)
	}
	b.Kill()
	s.run(a, "lag", "broker-b could not be reached")
}

func TestCommandsSayThatNoNameServerAnswered(t *testing.T) {
	s := begin(t)
	names := s.start("names")
	a := s.join("broker-a", names.NameServer)
	s.create(a.Address, "orders", 1, 1)
	s.veteran(a, "g", "orders")
	const doubt = "no name server answered, so any broker that broker-a has not met is left out"
	if out := s.run(a, "explain g"); strings.Contains(out, doubt) {
		t.Errorf("while the name server is up:\n%s", out)
	}
	names.Kill()
	for _, line := range []string{"explain g", "lag g", "group list", "reset g --topic orders --to earliest", "group delete g", "topic delete orders"} {
		s.run(a, line, doubt)
	}
}
