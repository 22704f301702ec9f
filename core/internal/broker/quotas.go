package broker

import (
	"errors"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/catalog/access"
	"github.com/tidemarkmq/tidemark/core/internal/catalog/quota"
	"github.com/tidemarkmq/tidemark/core/internal/catalog/topics"
	"github.com/tidemarkmq/tidemark/core/internal/producing/produce"
	"github.com/tidemarkmq/tidemark/internal/message"
)

// Quotas hold back only what begins something: sends, heartbeats, pulls, receives and look-ups. Whatever
// finishes a message that was acknowledged is served, even on a connection that is one too many.

// heldPass saves looking for the pass at each request.
type heldPass struct {
	user *access.User
	*quota.Pass
}

// pass is nil unless the caller is a user. Any goroutine may call it.
func (c Caller) pass() *quota.Pass {
	if c.Name == "" {
		return nil
	}
	held := c.lastPass.Load()
	if held == nil || held.user != c.User {
		held = &heldPass{c.User, c.broker.Quotas.Pass(c.Context(), c.User)}
		c.lastPass.Store(held)
	}
	return held.Pass
}

// enter counts the connection among its user's, unless that has too many. The account is nil unless the caller is a user.
func (c Caller) enter() (*quota.Account, error) {
	p, role := c.pass(), quota.Main
	if p == nil {
		return nil, nil
	}
	if c.IsSecond() {
		role = quota.Second
	}
	return p.Account, p.Enter(role)
}

// Surplus returns an error if the connection does no work, and its user has far more of them than its clients can need. Any goroutine may call it.
func (c Caller) Surplus() error {
	if p := c.pass(); p != nil {
		return p.Enter(quota.Any)
	}
	return nil
}

// meterSend holds a send to its user's quotas, and sets r.AnswerAt.
func (c Caller) meterSend(send *produce.Request, r *Receipt) error {
	account, err := c.enter()
	if account == nil || err != nil || !account.LimitsSends() {
		return err
	}
	r.AnswerAt, err = account.Send(costOf(send), r.LetIn)
	return err
}

func costOf(send *produce.Request) (cost int) {
	for i := range send.Batch {
		cost += quota.Cost(send.Batch[i].Body, send.Batch[i].Properties)
	}
	return max(cost, quota.Cost(send.Body, send.Properties))
}

// isFailedCopy tells a consumer's own copy of a message that it has failed from a new message for a retry topic.
func isFailedCopy(send *produce.Request) bool { return send.Properties.Get(message.RetryTopic) != nil }

func (c Caller) meterRetry(bytes int) {
	if p := c.pass(); p != nil {
		p.Retried(max(bytes, quota.MinCost))
	}
}

// LimitsSends reports whether the caller has a send rate.
func (c Caller) LimitsSends() bool {
	p := c.pass()
	return p != nil && p.LimitsSends()
}

// Wait says how long the caller's next message should be left unread, if it is not to be refused. See quota.Account.Wait.
func (c Caller) Wait(failed bool) time.Duration {
	if p := c.pass(); p != nil {
		return p.Wait(failed)
	}
	return 0
}

// Consumes reports whether the connection has made a consumer's request.
func (s *Session) Consumes() bool { return s.consuming != nil }

// Creator is the caller, as the maker of a topic. Any goroutine may call it.
func (c Caller) Creator() topics.Creator {
	if p := c.pass(); p != nil {
		return topics.Creator{User: c.Name, MaxTopics: p.MaxTopics()}
	}
	return topics.Creator{}
}

// NoteCreation takes the outcome of what may have created a topic, and passes err on. Any goroutine may call it.
func (c Caller) NoteCreation(err error) error {
	if errors.Is(err, topics.ErrQuota) {
		c.pass().RefusedTopic()
	}
	return err
}

// LookUp gives what find does, within the caller's quotas. It may wait, so it needs a goroutine other than the connection's.
func (c Caller) LookUp(find func() ([]message.Stored, error)) (found []message.Stored, err error) {
	account, refused := c.enter()
	if account == nil {
		return find()
	}
	if refused == nil {
		refused = account.LookUp(c.Context(), func() (cost int) {
			found, err = find()
			for i := range found {
				cost += quota.Cost(found[i].Body, found[i].Properties)
			}
			return max(cost, quota.MinCost)
		})
	}
	if refused != nil {
		return nil, refused
	}
	return found, err
}
