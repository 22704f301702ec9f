package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/routes"
	"github.com/tidemarkmq/tidemark/core/internal/store"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

const (
	peerPrefix  = "cluster/peer/"
	doubtPrefix = "cluster/doubt/"
)

// Peer is another broker's master. It is remembered after it has left the
// routes, because the groups of a broker that is down still exist.
type Peer struct {
	Name    string    `json:"name"`
	Cluster string    `json:"cluster"`
	Address string    `json:"address"`
	Seen    time.Time `json:"seen"`             // in a name server's list
	Apache  bool      `json:"apache,omitempty"` // it has shown that it is no Tidemark

	Listed   bool `json:"-"` // by the last survey
	caughtUp bool // it has told of its groups since it was last missing
	saved    time.Time
}

// Peers lists the other brokers, by name.
func (m *Member) Peers() []Peer {
	m.mu.Lock()
	defer m.mu.Unlock()
	list := make([]Peer, 0, len(m.peers))
	for _, p := range m.peers {
		list = append(list, *p)
	}
	slices.SortFunc(list, func(a, b Peer) int { return cmp.Compare(a.Name, b.Name) })
	return list
}

// view is one name server's list of brokers.
type view struct {
	address string
	info    remoting.ClusterInfo
}

// survey brings the peers up to date, and returns what the listed name servers said.
func (m *Member) survey(ctx context.Context) []view {
	ctx, cancel := context.WithTimeout(ctx, directoryPatience)
	defer cancel()
	links := m.outside()
	views := make([]view, len(links))
	each(links, func(i int, l *link) {
		// A link reports its own name server's failures.
		if m.pool.call(ctx, l.address, remoting.GetClusterInfo, nil, &views[i].info) == nil {
			views[i].address = l.address
			if m.replicated() && m.holder(views[i].info) != m.self.Address {
				l.recheck.Store(true)
				l.nudge()
			}
		}
	})
	views = slices.DeleteFunc(views, func(v view) bool { return v.address == "" })
	listed := map[string]routes.Broker{}
	add := func(b routes.Broker) {
		if b.Address != "" && b.Name != m.self.Name && b.Address != m.self.Address {
			listed[b.Name] = b
		}
	}
	for _, v := range views {
		for name, b := range v.info.Brokers {
			add(routes.Broker{Name: name, Cluster: b.Cluster, Address: b.Addresses[remoting.MasterID]})
		}
	}
	for _, b := range m.Routes.Brokers() {
		add(b)
	}
	m.note(listed)
	return views
}

func (m *Member) note(listed map[string]routes.Broker) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	for name, p := range m.peers {
		if _, p.Listed = listed[name]; !p.Listed {
			p.caughtUp = false
			if now.Sub(p.Seen) > m.Memory {
				m.forget(name)
			}
		}
	}
	for name, b := range listed {
		p := m.peers[name]
		if p == nil && len(m.peers) >= 2*routes.MaxBrokers {
			continue
		}
		if p == nil || p.Address != b.Address || p.Cluster != b.Cluster {
			p = &Peer{Name: name, Cluster: b.Cluster, Address: b.Address}
			m.peers[name] = p
		}
		if p.Listed, p.Seen = true, now; now.Sub(p.saved) > m.Memory/100 && m.save(peerPrefix+name, p) == nil {
			p.saved = now
		}
	}
}

// Forget stops expecting a broker that has left the routes for good.
func (m *Member) Forget(ctx context.Context, name string) error {
	answered := len(m.survey(ctx)) > 0
	m.mu.Lock()
	p := m.peers[name]
	gone := p != nil && !p.Listed
	if gone {
		m.forget(name)
	}
	m.mu.Unlock()
	if !gone {
		return fmt.Errorf("%.127q is not a broker that has left the routes", name)
	}
	m.settleDoubts(ctx, answered)
	return nil
}

// forget needs m.mu. If the log refuses, the peer is back after a restart, which errs toward replay.
func (m *Member) forget(name string) {
	delete(m.peers, name)
	_ = m.Store.Append(store.Entry{Changes: []store.Change{{Key: peerPrefix + name}}}, nil)
}

// holder is the address under which a name server lists this broker's name, if it does.
func (m *Member) holder(info remoting.ClusterInfo) string {
	return info.Brokers[m.self.Name].Addresses[remoting.MasterID]
}

// checkName fails if a name server lists this broker's name at another address, and something answers there.
func (m *Member) checkName(ctx context.Context, info remoting.ClusterInfo) error {
	holder := m.holder(info)
	switch {
	case holder == "" || holder == m.self.Address:
		return nil
	case m.replicated():
		return m.checkSuccession(ctx, holder)
	}
	ctx, cancel := context.WithTimeout(ctx, peerPatience)
	defer cancel()
	if _, err := m.pool.conn(ctx, holder); err != nil {
		return nil //nolint:nilerr // it is this broker's own past, or another that has died
	}
	return routes.NameTaken(m.self.Name, holder)
}

// isOwn reports whether address is the socket that listens at own.
func isOwn(ctx context.Context, address, own string) bool {
	bound, err := netip.ParseAddrPort(own)
	host, port, _ := net.SplitHostPort(address)
	if err != nil || port != fmt.Sprint(bound.Port()) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, directoryPatience)
	defer cancel()
	ips, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	local, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(ips, func(ip netip.Addr) bool {
		if ip = ip.Unmap(); !bound.Addr().IsUnspecified() {
			return ip == bound.Addr().Unmap()
		}
		return ip.IsLoopback() || slices.ContainsFunc(local, func(a net.Addr) bool { return strings.HasPrefix(a.String(), ip.String()+"/") })
	})
}

func (m *Member) save(key string, v any) error {
	value, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return m.Store.Append(store.Entry{Changes: []store.Change{{Key: key, Value: value}}}, nil)
}

func load[T any](s *store.Store, prefix string, into map[string]*T) (bad error) {
	err := s.Ascend(prefix, store.PrefixEnd(prefix), func(key string, value []byte) bool {
		v := new(T)
		if err := json.Unmarshal(value, v); err != nil {
			bad = fmt.Errorf("%s: %w", key, err)
		}
		into[key[len(prefix):]] = v
		return bad == nil
	})
	return cmp.Or(err, bad)
}
