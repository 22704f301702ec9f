package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/cluster/nameserver/routes"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

// broker is another broker's master. It is remembered after it has left the
// routes, because the groups of a broker that is down still exist.
type broker struct {
	Name    string    `json:"name"`
	Cluster string    `json:"cluster"`
	Address string    `json:"address"`
	Seen    time.Time `json:"seen"`             // in a name server's list
	Apache  bool      `json:"apache,omitempty"` // it has shown that it is no Tidemark

	listed   bool // by the last survey
	caughtUp bool // it has told of its groups since it was last missing
	saved    time.Time
}

// known returns a copy of the other brokers, by name.
func (m *Member) known() []broker {
	m.mu.Lock()
	defer m.mu.Unlock()
	list := make([]broker, 0, len(m.brokers))
	for _, b := range m.brokers {
		list = append(list, *b)
	}
	slices.SortFunc(list, func(a, b broker) int { return cmp.Compare(a.Name, b.Name) })
	return list
}

// view is one name server's list of brokers.
type view struct {
	address string
	info    remoting.ClusterInfo
}

// survey brings the brokers up to date, and returns what the listed name servers said.
func (m *Member) survey(ctx context.Context) []view {
	return m.surveyOver(ctx, m.pool, nameServerTimeout)
}

// surveyPatiently reports whether a name server answered, and waits longer if none does at once.
// That takes connections of its own, since the quick surveys close theirs when they give up.
func (m *Member) surveyPatiently(ctx context.Context) bool {
	if listsItsOwn := len(m.externalLinks()) < len(m.NameServers); len(m.survey(ctx)) > 0 || listsItsOwn || len(m.NameServers) == 0 {
		return true
	}
	own := newPool(m.Dial)
	defer own.close()
	return len(m.surveyOver(ctx, own, callTimeout)) > 0
}

func (m *Member) surveyOver(ctx context.Context, conns *pool, timeout time.Duration) []view {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	links := m.externalLinks()
	views := make([]view, len(links))
	each(links, func(i int, l *link) {
		// A link reports its own name server's failures.
		if conns.call(ctx, l.address, remoting.GetClusterInfo, nil, &views[i].info) == nil {
			views[i].address = l.address
			if m.replicated() && m.holder(views[i].info) != m.self.Address {
				l.recheck.Store(true)
				l.wake.Wake()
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
	for name, b := range m.brokers {
		if _, b.listed = listed[name]; !b.listed {
			b.caughtUp = false
			if now.Sub(b.Seen) > m.ExpectFor {
				m.forget(name)
			}
		}
	}
	for name, route := range listed {
		b := m.brokers[name]
		if b == nil && len(m.brokers) >= 2*routes.MaxBrokers {
			continue
		}
		if b == nil || b.Address != route.Address || b.Cluster != route.Cluster {
			b = &broker{Name: name, Cluster: route.Cluster, Address: route.Address}
			m.brokers[name] = b
		}
		if b.listed, b.Seen = true, now; now.Sub(b.saved) > m.ExpectFor/100 && save(m.Store, brokerPrefix+name, b) == nil {
			b.saved = now
		}
	}
}

// Forget stops expecting a broker that has left the routes for good.
func (m *Member) Forget(ctx context.Context, name string) error {
	answered := len(m.survey(ctx)) > 0
	m.mu.Lock()
	b := m.brokers[name]
	gone := b != nil && !b.listed
	if gone {
		m.forget(name)
	}
	m.mu.Unlock()
	if !gone {
		return fmt.Errorf("%.127q is not a broker that has left the routes", name)
	}
	m.askAgain(ctx, answered)
	return nil
}

// forget needs m.mu. If the log refuses, the broker is back after a restart, which errs toward replay.
func (m *Member) forget(name string) {
	delete(m.brokers, name)
	_ = erase(m.Store, brokerPrefix+name)
}

// KnowsUnroutedBrokers reports whether some broker registers only with other name servers, so that clients may see queues that Routes lacks.
func (m *Member) KnowsUnroutedBrokers() bool {
	routed := m.Routes.Brokers()
	return slices.ContainsFunc(m.known(), func(b broker) bool {
		return !slices.ContainsFunc(routed, func(r routes.Broker) bool { return r.Name == b.Name })
	})
}
