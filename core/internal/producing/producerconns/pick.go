package producerconns

import (
	"errors"
	"slices"

	"github.com/tidemarkmq/tidemark/internal/message"
)

var errNobody = errors.New("no producer of its group may be asked about it")

// Guarded is a Client that may not be shown every half message of its groups.
type Guarded interface {
	MayCheck(half *message.Stored) bool
}

// Turn is a group's producers, of which one is to be asked.
type Turn struct {
	clients []Client
	number  uint64
}

// Has reports whether a group has a live producer.
func (r *Registry) Has(group string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.groups[group]) > 0
}

// Pick returns a turn among a group's live producers, or nil if it has none. Successive turns give
// each in turn, so that one which never answers cannot use up a transaction's checks.
func (r *Registry) Pick(group string, turn uint64) *Turn {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.groups[group]) == 0 {
		return nil
	}
	return &Turn{slices.Clone(r.groups[group]), turn}
}

// CheckTransaction asks one producer about half, or fails. Anybody can claim a group's
// name, so those that may not be asked take no turn, and nor do those that cannot be reached.
func (t *Turn) CheckTransaction(half *message.Stored) error {
	t.clients = slices.DeleteFunc(t.clients, func(c Client) bool {
		g, guarded := c.(Guarded)
		return guarded && !g.MayCheck(half)
	})
	err, n := errNobody, uint64(len(t.clients))
	for i := uint64(0); i < n && err != nil; i++ {
		err = t.clients[(t.number+i)%n].CheckTransaction(half)
	}
	return err
}
