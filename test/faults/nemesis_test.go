package faults

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/test/harness"
)

var (
	duration = flag.Duration("duration", 0, "how long TestReplicatedFaults and TestLedger begin new rounds; without it, they do a short run")
	setSize  = flag.Int("nodes", 0, "how many nodes TestReplicatedFaults has, with -duration; by default three and five in turn")
)

const shortRetention = 5 * time.Second

// A fault may leave nodes stopped and links broken.
type fault struct {
	name string
	do   func(*replicated)
}

var allFaults = []fault{
	{"kill the leader", (*replicated).killLeader},
	{"kill a follower", func(s *replicated) { s.follower().Kill(); s.outlast() }},
	{"kill a majority", func(s *replicated) { s.kill(shuffled(s.random, s.Nodes)[:len(s.Nodes)/2+1]); s.linger() }},
	{"kill all", func(s *replicated) { s.kill(s.Nodes) }},
	{"pause the leader", func(s *replicated) { s.freeze(s.leader()) }},
	{"pause a follower", func(s *replicated) { s.freeze(s.follower()) }},
	{"isolate the leader", func(s *replicated) { s.isolate(s.leader()) }},
	{"isolate a follower", func(s *replicated) { s.isolate(s.follower()) }},
	{"one way: the leader is not heard", func(s *replicated) {
		n := s.leader()
		s.setLinks(s.breakage(), []*harness.Node{n}, s.Others(n))
		s.outlast()
	}},
	{"one way: the leader does not hear", func(s *replicated) {
		n := s.leader()
		s.setLinks(s.breakage(), s.Others(n), []*harness.Node{n})
		s.outlast()
	}},
	{"one way: one link", func(s *replicated) {
		n := s.oneOf(s.Nodes)
		s.Link(n, s.oneOf(s.Others(n))).Set(s.breakage())
		s.outlast()
	}},
	{"bridge", func(s *replicated) {
		n := s.leader()
		s.cut(s.breakage(), n, s.oneOf(s.Others(n)))
		s.outlast()
	}},
	{"strand commits in flight", (*replicated).strand},
	{"stop the leader", func(s *replicated) { s.must(s.leader().Stop()); s.outlast() }},
	{"hand over", func(s *replicated) { s.must(s.Lead(s.follower())) }},
	{"lose a disk", (*replicated).loseDisk},
}

// fiveFaults take two nodes at once, which only five outlast.
var fiveFaults = []fault{
	{"kill the leader and a follower", func(s *replicated) { s.kill(s.leaderAndOne()); s.outlast() }},
	{"kill the leader, and then the next", func(s *replicated) {
		s.awaitAll()
		s.leader().Kill()
		s.leader().Kill()
		s.outlast()
	}},
	{"split off the leader and a follower", func(s *replicated) {
		two := s.leaderAndOne()
		for _, n := range two {
			s.cut(s.breakage(), n, keep(s.Nodes, func(n *harness.Node) bool { return !slices.Contains(two, n) })...)
		}
		s.outlast()
	}},
}

func shuffled[T any](random *rand.Rand, all []T) []T {
	all = slices.Clone(all)
	random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all
}

// Each round has a new set of nodes, which bounds the disk that a long run takes.
func TestReplicatedFaults(t *testing.T) {
	random, totals := rand.New(rand.NewPCG(*seed, 0)), map[int]*tally{}
	t.Cleanup(func() {
		for size, total := range totals {
			t.Logf("%d nodes: %v", size, total)
		}
	})
	round := func(i, size int, faults []fault) bool {
		retention := []time.Duration{longRetention, shortRetention, longRetention}[i%3]
		if retention == shortRetention {
			faults = slices.Insert(slices.Clone(faults), random.IntN(len(faults)), fault{"fall behind retention", (*replicated).fallBehind})
		}
		total := cmp.Or(totals[size], newTally())
		totals[size] = total
		return t.Run(fmt.Sprintf("round %d of %d nodes keeps %v", i, size, retention), func(t *testing.T) {
			if *duration == 0 {
				t.Parallel()
			}
			s := startReplicated(newClients(t, i, retention), layout{fsync: always, size: size})
			defer total.add(s.tally)
			if v := s.endure(faults); len(v.lost) > 0 {
				t.Errorf("of %d messages, these are lost: %v", v.acked, v.lost)
			}
		})
	}
	if *duration == 0 {
		faults := shuffled(random, slices.Concat(allFaults, damageFaults[:2], memberFaults[:1]))
		round(0, 3, faults[:10])
		round(1, 3, faults[10:])
	}
	for i, began := 0, time.Now(); time.Since(began) < *duration; i++ {
		// More of the leader's kills than of the rest, since they are timed.
		size, faults := cmp.Or(*setSize, 3+i%2*2), slices.Concat(allFaults[:1], allFaults, damageFaults, memberFaults)
		if size >= 5 {
			faults = append(faults, fiveFaults...)
		}
		if !round(i, size, shuffled(random, faults)) {
			return
		}
	}
}

func (s *replicated) oneOf(nodes []*harness.Node) *harness.Node {
	return nodes[s.random.IntN(len(nodes))]
}

func (s *replicated) follower() *harness.Node { return s.oneOf(s.Others(s.leader())) }

func (s *replicated) leaderAndOne() []*harness.Node {
	n := s.leader()
	return []*harness.Node{n, s.oneOf(s.Others(n))}
}

func (s *replicated) breakage() harness.LinkState {
	return []harness.LinkState{harness.Stalled, harness.Severed}[s.random.IntN(2)]
}

// linger lets a fault last less or more than an election takes.
func (s *replicated) linger() { faultLasts(upTo(s.random, 2*time.Second)) }

// outlast wants the broker to take sends while a fault lasts.
func (s *replicated) outlast() {
	s.t.Helper()
	goal := s.acks.Load() + 30
	s.linger()
	s.awaitAcks(goal - s.acks.Load())
}

// kill ends the nodes at one moment.
func (s *replicated) kill(nodes []*harness.Node) {
	for _, n := range nodes {
		s.must(syscall.Kill(n.Pid(), syscall.SIGKILL))
	}
	for _, n := range nodes {
		n.Kill()
	}
}

func (s *replicated) killLeader() {
	s.awaitAll() // so that the time is that of a failover, and not of a start
	n, began := s.leader(), time.Now()
	n.Kill()
	dead, first := time.Now(), time.Hour
	s.outlast()
	s.note(func() {
		for _, sent := range s.sends {
			if sent.acked != nil && sent.began.After(dead) {
				first = min(first, sent.acked.at.Sub(began))
			}
		}
	})
	s.tally.failovers = append(s.tally.failovers, first)
}

func (s *replicated) freeze(n *harness.Node) {
	s.must(syscall.Kill(n.Pid(), syscall.SIGSTOP))
	defer func() { s.must(syscall.Kill(n.Pid(), syscall.SIGCONT)) }()
	s.outlast()
}

func (s *replicated) isolate(n *harness.Node) {
	s.cut(s.breakage(), n, s.Others(n)...)
	s.outlast()
}

// strand has the leader lose its followers one by one in a burst of sends, so that each node holds another number
// of commits that are not known to be agreed. Some nodes must then find theirs again at a start.
func (s *replicated) strand() {
	n := s.leader()
	stopBurst := s.work(slices.Repeat([]worker{s.produce}, 16)...)
	s.awaitAcks(20)
	for _, other := range shuffled(s.random, s.Others(n)) {
		s.cut(harness.Stalled, other, n)
		s.atRandomWithin(20 * time.Millisecond)
	}
	stopBurst()
	s.cut(harness.Severed, n, s.Others(n)...) // or what is on its way could still arrive
	s.kill(shuffled(s.random, s.Nodes)[:s.random.IntN(len(s.Nodes)+1)])
	if s.random.IntN(2) == 0 { // the old leader's commits may also win
		s.launchAll()
		s.outlast()
	}
}

// fallBehind keeps a node down until the others have removed what it lacks, so that a snapshot replaces its data.
func (s *replicated) fallBehind() {
	s.awaitAll()
	n := s.follower()
	n.Kill()
	s.outlast()
	_, lacks := s.segmentsOf(s.leader())
	for _, other := range s.Others(n) {
		s.await("retention has passed "+n.Name, func() bool { oldest, _ := s.segmentsOf(other); return oldest > lacks })
	}
	s.kill(s.Others(n)) // or they would still have it in memory
	snapshots := func() int { return bytes.Count(s.logOf(n), []byte("installed a snapshot")) }
	before := snapshots()
	s.mend()
	s.awaitVoter(n)
	if snapshots() == before {
		s.t.Errorf("%s has caught up without a snapshot", n.Name)
	}
}

func (s *replicated) segmentsOf(n *harness.Node) (oldest, newest string) {
	s.focus(n)
	return s.segments()
}

// loseDisk first tries what an operator must not do: to start the emptied node as it is.
func (s *replicated) loseDisk() {
	n := s.oneOf(s.Nodes)
	s.awaitVoter(n)
	n.Kill()
	s.must(os.RemoveAll(s.dirs[n]))
	s.must(n.Launch())
	s.await("the emptied node gives up", n.Exited)
	if err := n.Stop(); err == nil || !strings.Contains(err.Error()[max(0, len(err.Error())-600):], "replace") {
		s.t.Errorf("an emptied node must be refused, with the cure; got %v", err)
	}
	s.replace(n)
}

// replace has a stopped node copy a snapshot.
func (s *replicated) replace(n *harness.Node) {
	s.persist("replace "+n.Name, func() error {
		return s.oneOf(s.Others(n)).Post("/api/v1/replication/nodes/"+n.Name+"/replace", adminapi.SeatRequest{})
	})
	s.must(os.RemoveAll(s.dirs[n]))
	s.must(n.Launch())
	s.awaitVoter(n)
}
