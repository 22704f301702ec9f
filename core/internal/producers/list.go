package producers

import (
	"cmp"
	"slices"
	"time"
)

// Peer is what a producer's last heartbeat showed of it.
type Peer struct {
	Addr     string
	Language string
	Version  int
	Seen     time.Time
}

// Member is one connection's place in one producer group.
type Member struct {
	Group, ClientID string
	Peer
}

// Describe records who a client is.
func (r *Registry) Describe(c Client, p Peer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.member(c).peer = p
}

// Members lists the producers that have been described, by group and client id.
func (r *Registry) Members() []Member {
	var all []Member
	r.mu.Lock()
	for _, m := range r.members {
		for group := range m.groups {
			if !m.peer.Seen.IsZero() {
				all = append(all, Member{group, m.id, m.peer})
			}
		}
	}
	r.mu.Unlock()
	slices.SortFunc(all, func(a, b Member) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.ClientID, b.ClientID))
	})
	return all
}
