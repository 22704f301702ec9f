package model

import (
	"fmt"
	"slices"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/consuming/filter"
	"github.com/tidemarkmq/tidemark/core/internal/consuming/groups"
	"github.com/tidemarkmq/tidemark/internal/message"
)

// link is a connection. Each direction keeps its order, and each end learns of a close by itself.
type link struct {
	*broker
	client  *client
	caller  groups.Caller
	latency time.Duration
	open    []*request
	probed  []*queue // those whose range it has asked for

	closedAtBroker, closedAtClient bool
}

type request struct {
	link     *link
	deadline time.Duration
	failed   func()
}

// call sends a request, connecting first if need be. serve runs at the broker. failed is nil for a one-way request.
func (c *client) call(timeout time.Duration, serve func(*request), failed func()) {
	if c.link == nil && c.broker != nil {
		id := c.next()
		c.link = &link{broker: c.broker, client: c, latency: pick(c.sim, ms, ms, 3*ms, 40*ms)}
		c.link.caller = groups.Caller{Conn: groups.ConnID(id), Addr: fmt.Sprint(c.name, ":", id), Language: "JAVA"}
		if c.link.caller.Habits.HeadStart = headStart; c.kind == goPush {
			c.link.caller.Language, c.link.caller.Habits = "GO", groups.Habits{MayNeverChoose: true, AwaitsCommits: true, PullsByItself: true}
		}
		c.broker.links = append(c.broker.links, c.link)
		c.connections++
		c.logf("%s connects", c.name)
	}
	l := c.link
	r := &request{link: l, deadline: c.now + timeout, failed: failed}
	if l == nil {
		c.after(ms, r.fail)
		return
	}
	if failed != nil {
		l.open = append(l.open, r)
	}
	c.after(l.latency, func() {
		if l.up() && !l.closedAtBroker {
			serve(r)
			l.act()
		}
	})
}

func (r *request) fail() {
	if r.failed != nil {
		r.failed()
	}
}

func (r *request) reply(do func()) {
	l := r.link
	l.toClient(func() {
		l.open = slices.DeleteFunc(l.open, func(other *request) bool { return other == r })
		do()
	})
}

func (l *link) toClient(do func()) {
	l.after(l.latency, func() {
		if !l.closedAtClient {
			do()
		}
	})
}

func (l *link) closeAtBroker() {
	if l.closedAtBroker || !l.up() {
		return
	}
	l.closedAtBroker = true
	l.logf("the broker loses %s", l.caller.Addr)
	l.links = slices.DeleteFunc(l.links, func(other *link) bool { return other == l })
	l.rules.Disconnect(l.caller.Conn)
	l.act()
	l.after(l.latency, l.closeAtClient)
}

// closeAtClient fails what was in flight: Java 4.x and Go notice only when its time is up.
func (l *link) closeAtClient() {
	if l.closedAtClient {
		return
	}
	l.closedAtClient, l.client.link = true, nil
	for _, r := range l.open {
		wait := max(r.deadline-l.now, 0)
		if l.client.kind == java5 || l.client.kind.polls() {
			wait = 0
		}
		l.after(wait, r.fail)
	}
}

// hangUp closes the client's socket. The broker finds out that much later.
func (c *client) hangUp(unnoticed time.Duration) {
	if l := c.link; l != nil {
		c.logf("%s hangs up", c.name)
		l.closeAtClient()
		c.after(l.latency+unnoticed, l.closeAtBroker)
	}
}

func (c *client) heartbeat() {
	sub := c.sub
	c.call(3*second, func(r *request) {
		l := r.link
		hb := groups.Heartbeat{ClientID: c.id, Subscriptions: sub.wants}
		hb.Kind, hb.From = c.claims()
		if c.kind.loose() {
			said := map[string]*filter.Filter{}
			for _, name := range sub.topics {
				if c.kind == scheduled {
					said[name] = must(filter.Tags("*"))
				}
			}
			hb.Subscriptions, hb.Unstated = groups.NewSubscriptions(said), c.kind == scheduled
		}
		l.logf("%s heartbeat: %s", c.name, sub.wants)
		if err := l.rules.Heartbeat(&l.caller, hb); err != nil {
			l.fail(refusedRequest, "heartbeat: %v", err)
		}
		l.act()
		if !c.kind.loose() {
			l.admit(l, sub, "")
		}
	}, nil)
}

// query asks for an offset. If the reply is lost, Java closes its socket.
func (c *client) query(q *queue, answer func(offset int64, choose bool), failed func()) {
	lost := c.lostQueries && c.chance(0.3)
	c.call(5*second, func(r *request) {
		l := r.link
		l.await(&waiter{link: l, try: func(last bool) bool {
			offset, form, err := l.rules.Query(&l.caller, q.topic, q.id, last)
			if err == nil && form == groups.NotYet {
				return false
			}
			l.logf("%s queries %s: %d, form %d, error %v, lost %t", c.name, q, offset, form, err, lost)
			if form == groups.Offset || form == groups.Resumed {
				l.answered(q)
			}
			if !lost {
				r.reply(func() { answer(offset, form == groups.Choose) })
				return true
			}
			l.after(3*second, func() {
				r.reply(func() {
					if c.kind != goPush {
						c.hangUp(0)
					}
					failed()
				})
			})
			return true
		}}, 1500*ms)
	}, failed)
}

func (c *client) commit(q *queue, offset int64) {
	c.call(0, func(r *request) {
		if l := r.link; l.exists(q) {
			l.logf("%s commits %s %d", c.name, q, offset)
			if err := l.rules.Commit(&l.caller, q.topic, q.id, offset, c.kind == goPush); err != nil {
				l.fail(refusedRequest, "commit: %v", err)
			}
		}
	}, nil)
}

// Response codes of a pull.
const (
	found, failed, nothing, skipped, moved = 0, 1, 19, 20, 21
)

type pullResult struct {
	code     int
	next     int64
	messages []*msg
	serial   int // when it was served
}

const pullBatch = 4

// servePull follows consume's pull step by step.
func (l *link) servePull(q *queue, p *groups.Pull, sub *subscription, answer func(pullResult)) {
	w, asked := &waiter{link: l, queue: q}, p.Offset
	w.try = func(last bool) bool {
		for {
			result, grant := pullResult{code: failed}, groups.Grant{Action: groups.Void}
			if l.exists(q) {
				grant = must(l.rules.Pull(&l.caller, p))
				l.act()
				if l.client.kind.loose() && grant.Action == groups.Read && l.rules.Uses(q.topic) {
					l.admit(l, sub, q.topic)
				}
			}
			result.next, result.serial = grant.Offset, l.next()
			if q.reset && p.Filter != nil && p.Offset < asked { // it may yet commit the offset that it was given before the reset
				q.droppedTo = max(q.droppedTo, asked)
			}
			switch grant.Action {
			case groups.Skip:
				result.code = skipped
			case groups.Moved:
				if result.code = moved; p.Filter != nil {
					q.droppedTo = max(q.droppedTo, p.Offset)
				}
			case groups.Hold:
				if result.code = nothing; !last {
					if grant.Timeout > 0 {
						l.limit(w, grant.Timeout)
					}
					return false
				}
			case groups.Read:
				if grant.Offset < q.lo {
					l.fail(spinning, "a pull of %s is granted %d, below %d, and would be tried again for ever", q, grant.Offset, q.lo)
				}
				for ; result.next < grant.End && len(result.messages) < pullBatch; result.next++ {
					m := q.messages[result.next]
					if grant.Selector.MayTake(message.TagHash(m.tag())) && grant.Selector.Takes(m.offset, m.properties) {
						result.messages = append(result.messages, m)
					}
				}
				p.Passed = result.next - grant.Offset
				switch {
				case len(result.messages) > 0:
					result.code, p.Passed = found, result.next-result.messages[len(result.messages)-1].offset-1
				case result.next != p.Offset:
					result.code = skipped
				case last:
					result.code = nothing
				default:
					return false
				}
			}
			if do := l.midPull; do != nil && result.code == found {
				l.midPull = nil
				do()
			}
			if result.code == failed || l.rules.Served(p, grant.Offset, result.next) {
				l.logf("%s pulls %s at %d, commit %d: action %d, code %d, next %d, %v",
					l.client.name, q, p.Offset, p.Commit, grant.Action, result.code, result.next, result.messages)
				if grant.Action == groups.Read && p.Offset < 0 && !q.corrected {
					l.fail(badRecord, "a pull of %s at %d is served, and no correction is on record", q, p.Offset)
				}
				l.served(l, sub, result.messages)
				answer(result)
				return true
			}
		}
	}
	l.await(w, 15*second)
}

// sendBack asks for a retry. The delay is left out: the copy is in the retry queue at once.
func (c *client) sendBack(m *msg, sub *subscription, done, failed func()) {
	c.call(3*second, func(r *request) {
		l := r.link
		retry := &msg{source: m.source, failedBy: sub}
		retry.properties = m.properties.Without(message.RetryTeam).With(message.RetryTopic, m.source)
		if team := l.rules.Team(&l.caller); team != "" {
			retry.properties = retry.properties.With(message.RetryTeam, team)
		}
		l.store(l.queue(retryTopic, 0), retry, func() {
			if l.up() {
				r.reply(done)
			}
		})
	}, failed)
}

func (c *client) lock(q *queue, answer func(granted bool)) {
	c.call(second, func(r *request) {
		l := r.link
		granted := len(l.rules.Lock(&l.caller, c.id, []groups.QueueRef{{Topic: q.topic, Queue: q.id}})) > 0
		l.logf("%s locks %s: %t", c.name, q, granted)
		r.reply(func() { answer(granted) })
	}, func() { answer(false) })
}

func (c *client) unlock(q *queue) {
	c.call(0, func(r *request) { r.link.rules.Unlock(c.id, []groups.QueueRef{{Topic: q.topic, Queue: q.id}}) }, nil)
}
