// Package quota keeps each user within its share of the broker: bytes a second in and out, connections and topics.
//
// Nothing here holds a message. A send is stored at once, and only its answer waits. A read waits before it begins.
// All is in memory, so a new leader starts every user afresh. Everything is safe for concurrent use.
package quota

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/catalog/access"
	"github.com/tidemarkmq/tidemark/internal/config"
)

const (
	// MaxDelay is the longest that a request is slowed if its client expects a prompt answer. Stock clients give up after 3 seconds.
	MaxDelay = 1500 * time.Millisecond
	// MinCost is what a smaller message counts as, since it takes the broker about as much work.
	MinCost = 512
)

// Each refusal wraps one of these.
var (
	ErrRate        = errors.New("over quota")
	ErrConnections = errors.New("too many connections")
)

// Cost is what a message counts as, in bytes.
func Cost(body, properties []byte) int { return max(len(body)+len(properties), MinCost) }

// Table has an Account for each user that has made a request.
type Table struct {
	mu       sync.Mutex
	quotas   config.Quotas
	accounts map[string]*Account
	passes   map[passKey]*Pass
}

type passKey struct {
	connection context.Context
	user       string
}

// NewTable returns a Table with no quotas.
func NewTable() *Table {
	return &Table{accounts: map[string]*Account{}, passes: map[passKey]*Pass{}}
}

// Use puts quotas in force at once. Connections that have been let in stay.
func (t *Table) Use(quotas config.Quotas) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.quotas = quotas
	for _, a := range t.accounts {
		a.use(quotas.Of(a.name, a.admin))
	}
}

// account needs t.mu.
func (t *Table) account(u *access.User) *Account {
	a := t.accounts[u.Name]
	if a != nil && a.admin == u.Admin {
		return a
	}
	if a == nil {
		a = newAccount(u.Name)
		t.accounts[u.Name] = a
	}
	a.admin = u.Admin
	a.use(t.quotas.Of(u.Name, u.Admin))
	return a
}

// Pass gives a user's pass for the connection whose context this is. It lasts until that ends.
func (t *Table) Pass(connection context.Context, u *access.User) *Pass {
	t.mu.Lock()
	defer t.mu.Unlock()
	key, a := passKey{connection, u.Name}, t.account(u)
	p := t.passes[key]
	if p == nil {
		p = &Pass{Account: a}
		t.passes[key] = p
		context.AfterFunc(connection, func() {
			t.mu.Lock()
			delete(t.passes, key)
			t.mu.Unlock()
			p.end()
		})
	}
	return p
}

// Name is a quota's key in the configuration.
type Name string

// The quotas.
const (
	SendRate       Name = "send_rate"
	PullRate       Name = "pull_rate"
	MaxConnections Name = "max_connections"
	MaxTopics      Name = "max_topics"
)

// Status is how one user stands with one of its quotas.
type Status struct {
	User  string
	Quota Name
	Limit int64
	Used  int64 // of a rate, all the bytes that have counted against it
	Tally
}

// Tally counts the requests that a quota has held back.
type Tally struct {
	Slowed, Refused         int64
	LastSlowed, LastRefused time.Time
}

func (t *Tally) slow(now time.Time)   { t.Slowed, t.LastSlowed = t.Slowed+1, now }
func (t *Tally) refuse(now time.Time) { t.Refused, t.LastRefused = t.Refused+1, now }

// Statuses lists the quotas that users have, in their order. topics counts those that a user has created.
func (t *Table) Statuses(users []*access.User, topics func(user string) int) (all []Status) {
	for _, u := range users {
		t.mu.Lock()
		a := t.account(u)
		t.mu.Unlock()
		all = a.appendStatuses(all, topics(u.Name))
	}
	return all
}

// Named lists the users that the configuration gives a quota by name, sorted. They need not exist.
func (t *Table) Named() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Sorted(maps.Keys(t.quotas.ByUser))
}
