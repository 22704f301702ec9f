package quota

import (
	"sync/atomic"
	"time"
)

// Role is what a connection is to its client. A stock client has several, so each role is counted by itself.
type Role int

// The roles.
const (
	Main   Role = iota // it sends, reads or has a heartbeat
	Second             // it does so at the VIP port
	Any                // it has made a request, if only for a route
	roles
)

// perClient is how many connections of each role a client may have. Go's has one to each name server, and each node is one.
var perClient = [roles]int64{Main: 1, Second: 1, Any: 8}

// Pass is one user's use of one connection.
type Pass struct {
	*Account
	has   [roles]atomic.Bool // they change under the Account's mu
	ended bool               // guarded by it
}

// Enter lets the connection in, for good, unless its user has too many in that role. One that has been let in as Main or Second is never refused as Any.
func (p *Pass) Enter(role Role) error {
	if p.has[role].Load() {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch t := p.terms.Load(); {
	case p.ended || p.has[role].Load():
	case p.places[role]/perClient[role] < t.maxConnections, role == Any && (p.has[Main].Load() || p.has[Second].Load()):
		p.places[role]++
		p.has[role].Store(true)
	default:
		p.connections.refuse(time.Now())
		return t.errConnections
	}
	return nil
}

func (p *Pass) end() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ended = true
	for role := range roles {
		if p.has[role].Swap(false) {
			p.places[role]--
		}
	}
}
