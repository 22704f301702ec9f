package harness

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// SetOptions describe a replicated broker.
type SetOptions struct {
	Options            // for each node, which gets a folder of its name in Dir
	Size        int    // how many nodes it begins with; 3 unless given
	Replication string // more keys for [replication]
	Links       bool   // put a Link between each node and each of its peers
}

// Set is the processes of one replicated broker.
type Set struct {
	Nodes []*Node

	options SetOptions
	made    []*Node  // those that have been dropped too
	links   sync.Map // *Link, by the names of the node that dials and of the other
	boards  []net.Listener
}

// Node is one process of a Set. Launch starts it; its Start also waits for a leader.
type Node struct {
	*Broker
	Name string // n0, n1, ...
	Peer string // host:port, where it listens for its peers

	Shunned atomic.Bool // Set.Balance gives it no new connections

	replication string // that section of broker.toml
}

// NewSet picks the nodes' ports, and does not start them. Close it in the end.
func NewSet(o SetOptions) (*Set, error) {
	s := &Set{options: o}
	for range cmp.Or(o.Size, 3) {
		if _, err := s.newNode(); err != nil {
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

func (s *Set) newNode() (n *Node, err error) {
	n, own := &Node{Name: fmt.Sprint("n", len(s.made))}, s.options.Options
	own.Dir = filepath.Join(own.Dir, n.Name)
	if n.Broker, err = New(own); err != nil {
		return nil, err
	}
	if n.Peer, err = FreeAddress(); err != nil {
		return nil, err
	}
	for _, other := range s.Nodes {
		if err := errors.Join(s.link(n, other), s.link(other, n)); err != nil {
			return nil, err
		}
	}
	s.Nodes, s.made = append(slices.Clip(s.Nodes), n), append(s.made, n)
	s.listPeers()
	return n, nil
}

func (s *Set) link(from, to *Node) error {
	if !s.options.Links {
		return nil
	}
	link, err := NewLink(to.Peer)
	if err == nil {
		s.links.Store([2]string{from.Name, to.Name}, link)
	}
	return err
}

// listPeers has each node's next start find the present nodes in its file.
func (s *Set) listPeers() {
	for _, from := range s.Nodes {
		var peers []string
		for _, to := range s.Nodes {
			address := to.Peer
			if link := s.Link(from, to); link != nil {
				address = link.Address
			}
			peers = append(peers, fmt.Sprintf("%s = %q", to.Name, address))
		}
		rest := strings.TrimSuffix(from.TOML, "\n"+from.replication)
		from.replication = fmt.Sprintf("[replication]\nnode = %q\npeers = { %s }\n%s\n", from.Name, strings.Join(peers, ", "), s.options.Replication)
		from.Configure(rest)
	}
}

// Add makes one more node, and does not start it. It returns the address to give to "broker cluster add". It needs SetOptions.Links.
func (s *Set) Add() (n *Node, address string, err error) {
	if n, err = s.newNode(); err != nil {
		return nil, "", err
	}
	board, err := switchboard(func(from string) *Link { return s.linkNamed(from, n.Name) })
	if err != nil {
		return nil, "", err
	}
	s.boards = append(s.boards, board)
	return n, board.Addr().String(), nil
}

// Drop forgets a node that has been removed.
func (s *Set) Drop(n *Node) {
	s.Nodes = s.Others(n)
	s.listPeers()
}

// StartSet runs a new replicated broker, and returns once every node is healthy.
func StartSet(o SetOptions) (*Set, error) {
	s, err := NewSet(o)
	if err != nil {
		return nil, err
	}
	if err := s.Start(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Start launches the nodes that are not running, and returns once all are healthy.
func (s *Set) Start() error {
	for _, n := range s.Nodes {
		if !n.Launched() {
			if err := n.Launch(); err != nil {
				return err
			}
		}
	}
	for _, n := range s.Nodes {
		if err := n.process.await(20*time.Millisecond, n.Healthy); err != nil {
			return fmt.Errorf("node %s: %w", n.Name, err)
		}
	}
	return nil
}

// Close kills the nodes, and closes their links.
func (s *Set) Close() {
	for _, n := range s.made {
		n.Kill()
	}
	for _, board := range s.boards {
		board.Close()
	}
	for _, link := range s.links.Range {
		link.(*Link).Close()
	}
}

// Link returns what carries the connections that from dials to to. It needs SetOptions.Links.
func (s *Set) Link(from, to *Node) *Link { return s.linkNamed(from.Name, to.Name) }

func (s *Set) linkNamed(from, to string) *Link {
	found, _ := s.links.Load([2]string{from, to})
	link, _ := found.(*Link)
	return link
}

// Others returns the nodes other than n.
func (s *Set) Others(n *Node) (others []*Node) {
	for _, other := range s.Nodes {
		if other != n {
			others = append(others, other)
		}
	}
	return others
}

// Leader waits until a node is healthy, and is the leader to itself and to a majority.
// It asks only the nodes given, or else all that are launched.
func (s *Set) Leader(among ...*Node) (*Node, error) {
	if len(among) == 0 {
		among = s.Nodes
	}
	for limit := time.Now().Add(startLimit); ; time.Sleep(20 * time.Millisecond) {
		views, votes := map[string]View{}, map[string]int{}
		for _, n := range among {
			if !n.Launched() {
				continue
			}
			if view, err := n.View(); err == nil {
				views[n.Name] = view
				votes[view.Leader]++
			}
		}
		for _, n := range among {
			if views[n.Name].Leader == n.Name && votes[n.Name] > len(s.Nodes)/2 && n.Healthy() {
				return n, nil
			}
		}
		if time.Now().After(limit) {
			return nil, fmt.Errorf("no leader in %s; the nodes say %+v", startLimit, views)
		}
	}
}

// Lead hands leadership to n, and tries again until n has it.
func (s *Set) Lead(n *Node) error {
	for limit := time.Now().Add(startLimit); ; time.Sleep(50 * time.Millisecond) {
		leader, err := s.Leader()
		if err != nil || leader == n {
			return err
		}
		err = leader.Post("/api/v1/replication/handover", map[string]string{"to": n.Name})
		if time.Now().After(limit) {
			return errors.Join(fmt.Errorf("%s did not become the leader in %s", n.Name, startLimit), err)
		}
	}
}

// Configure sets the rest of the node's broker.toml: anything but [listen] and [replication].
func (n *Node) Configure(toml string) { n.TOML = toml + "\n" + n.replication }

// Launched reports whether the node has been launched, and not stopped or killed since.
func (n *Node) Launched() bool { return n.process != nil }

// Exited reports whether a launched node has ended by itself. Stop then says how.
func (n *Node) Exited() bool {
	select {
	case <-n.process.done:
		return true
	default:
		return false
	}
}

// View is what one node knows of the leader.
type View struct {
	Leader  string // empty if it knows of none
	Term    uint64
	Problem string
}

// View asks the node.
func (n *Node) View() (view View, err error) {
	body, err := n.Get("/api/v1/replication")
	if err == nil {
		err = json.Unmarshal(body, &view)
	}
	return view, err
}
