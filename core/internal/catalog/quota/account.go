package quota

import (
	"container/list"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemarkmq/tidemark/internal/config"
)

// Account is what one user has taken, over all its connections and both protocols.
type Account struct {
	name  string
	admin bool // guarded by the Table's mu
	terms atomic.Pointer[terms]

	// mu comes after the Table's, and is held while a Turn is woken.
	mu                  sync.Mutex
	sends, reads        bucket
	credit              int64     // see Retried
	line                list.List // of *Turn
	caller              *time.Timer
	lookUps             int // that wait
	places              [roles]int64
	connections, topics Tally
}

// terms never change. Their errors are made beforehand, so that a flood of refusals is cheap.
type terms struct {
	sendRate, pullRate, maxConnections, maxTopics int64
	errSend, errPull, errConnections              error
}

func newAccount(name string) *Account { return &Account{name: name, credit: firstCredit} }

func (a *Account) use(q config.Quota) {
	t := &terms{sendRate: q.SendRate.Amount, pullRate: q.PullRate.Amount, maxConnections: q.MaxConnections.Amount, maxTopics: q.MaxTopics.Amount}
	t.errSend = fmt.Errorf("%w: user %s sends more than its %s of %s a second; nothing was stored, so send it again later",
		ErrRate, a.name, SendRate, config.FormatSize(t.sendRate))
	t.errPull = fmt.Errorf("%w: user %s reads more than its %s of %s a second; ask again later", ErrRate, a.name, PullRate, config.FormatSize(t.pullRate))
	t.errConnections = fmt.Errorf("%w: user %s has reached its %s of %d", ErrConnections, a.name, MaxConnections, t.maxConnections)
	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now()
	a.sends.setRate(now, t.sendRate)
	a.reads.setRate(now, t.pullRate)
	a.terms.Store(t)
	a.callNext(now)
}

// MaxTopics is how many topics the user may have created. It may be config.Unlimited.
func (a *Account) MaxTopics() int64 { return a.terms.Load().maxTopics }

// RefusedTopic counts a topic that was not created because of MaxTopics.
func (a *Account) RefusedTopic() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.topics.refuse(time.Now())
}

func (a *Account) appendStatuses(to []Status, topics int) []Status {
	a.mu.Lock()
	defer a.mu.Unlock()
	t := a.terms.Load()
	return append(to, slices.DeleteFunc([]Status{
		{a.name, SendRate, t.sendRate, a.sends.total, a.sends.Tally},
		{a.name, PullRate, t.pullRate, a.reads.total, a.reads.Tally},
		{a.name, MaxConnections, t.maxConnections, max(a.places[Main], a.places[Second]), a.connections},
		{a.name, MaxTopics, t.maxTopics, int64(topics), a.topics},
	}, func(s Status) bool { return s.Limit == config.Unlimited })...)
}
