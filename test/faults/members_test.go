package faults

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/test/harness"
)

// memberFaults change who the nodes are, while other harm is done. Each leaves as many nodes as it found.
var memberFaults = []fault{
	{"add a node, and remove one", func(s *replicated) { s.addNode(); s.removeNode() }},
	{"remove a node, and add one", func(s *replicated) { s.removeNode(); s.addNode() }},
	{"replace a running node", (*replicated).replaceRunning},
}

// disturb does brief harm, and mends it. A set that is being changed may have no failure to spare, so it need not serve meanwhile.
func (s *replicated) disturb(leader *harness.Node) {
	n := s.oneOf([]*harness.Node{leader, leader, s.oneOf(s.Nodes)})
	switch harm := s.random.IntN(5); {
	case harm == 0:
		for _, n := range s.Nodes {
			n.Kill()
		}
	case harm == 1:
		n.Kill()
	case harm == 2 && n != s.leaving && n.Launched():
		s.must(syscall.Kill(n.Pid(), syscall.SIGSTOP))
		defer func() { s.must(syscall.Kill(n.Pid(), syscall.SIGCONT)) }()
	case harm == 3:
		s.setLinks(s.breakage(), s.Others(n), []*harness.Node{n})
	default:
		s.cut(s.breakage(), n, s.Others(n)...)
	}
	s.linger()
	s.mend()
}

// change asks for a change of n's seat, and disturbs the set while that is on its way. It then asks until made says that the seat has changed.
func (s *replicated) change(verb string, n *harness.Node, address string, made func(seat *adminapi.ReplicaNode) bool) {
	route, request := "/api/v1/replication/nodes/"+n.Name+"/"+verb, adminapi.SeatRequest{Address: address}
	leader := s.leader()
	if leader == n {
		leader = s.follower()
		s.must(s.Lead(leader))
	}
	asked := make(chan error)
	go func() { asked <- leader.Post(route, request) }()
	s.atRandomWithin(10 * time.Millisecond)
	s.disturb(leader)
	<-asked // whatever it says, the change may have been made
	if n == s.leaving && !n.Launched() {
		s.must(n.Launch()) // the others may need it to agree to that
	}
	s.persist(verb+" "+n.Name, func() error {
		leader := s.leader()
		if leader == n {
			return fmt.Errorf("it leads; a handover gave %w", n.Post("/api/v1/replication/handover", adminapi.HandOverRequest{}))
		}
		var status adminapi.Replication
		body, err := leader.Get("/api/v1/replication")
		if err != nil {
			return err
		}
		s.must(json.Unmarshal(body, &status))
		var seat *adminapi.ReplicaNode
		if i := slices.IndexFunc(status.Nodes, func(seat adminapi.ReplicaNode) bool { return seat.Name == n.Name }); i >= 0 {
			seat = &status.Nodes[i]
		}
		if made(seat) {
			return nil
		}
		return leader.Post(route, request)
	})
}

// evict takes a node's seat from it, and wants it to stop by itself.
func (s *replicated) evict(verb string, made func(*adminapi.ReplicaNode) bool) *harness.Node {
	s.awaitAll()
	n := s.oneOf(s.Nodes)
	s.leaving = n
	s.change(verb, n, "", made)
	s.await(n.Name+" stops", n.Exited)
	if err := n.Stop(); err == nil || !strings.Contains(n.Log(), "has been removed or replaced") {
		s.t.Errorf("a node without a seat must say so; got %v", err)
	}
	s.leaving = nil
	return n
}

func (s *replicated) removeNode() {
	s.Drop(s.evict("remove", func(seat *adminapi.ReplicaNode) bool { return seat == nil }))
	s.note(func() { s.nodes = s.Nodes })
	s.outlast()
}

func (s *replicated) replaceRunning() {
	n := s.evict("replace", func(seat *adminapi.ReplicaNode) bool { return seat.Role == adminapi.RoleVacant })
	s.must(os.RemoveAll(s.dirs[n]))
	s.seat(n)
}

func (s *replicated) addNode() {
	s.awaitAll()
	n, address, err := s.Add()
	s.must(err)
	s.house(n, n.Dir)
	s.Nodes = s.Others(n) // until it has a seat
	s.change("add", n, address, func(seat *adminapi.ReplicaNode) bool { return seat != nil })
	s.Nodes = append(s.Nodes, n)
	s.note(func() { s.nodes = s.Nodes })
	s.seat(n)
}

// seat starts an empty node, and disturbs the set while that joins, copies the data or gets its vote.
func (s *replicated) seat(n *harness.Node) {
	leader := s.leader()
	s.must(n.Launch())
	s.atRandomWithin(time.Second)
	s.disturb(leader)
	s.awaitVoter(n)
}
