package groups

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tidemarkmq/tidemark/internal/decision"
	"github.com/tidemarkmq/tidemark/pluginapi"
)

// StartCall asks the policy where the group starts. The caller adds each queue's
// store times and BytesSince to the facts, and answers with Started.
type StartCall struct {
	Facts  pluginapi.StartFacts
	topic  *topic
	anchor *anchor
	client string
}

// asking is the state of a topic's StartCall. There is at most one at a time.
type asking struct {
	inFlight bool
	slow     bool // the policy failed or dawdled, so queries do not wait for it
	restAt   time.Time
}

// undecided is the state of a queue that has no start yet.
type undecided struct {
	// held is true if some client may be pulling at an offset that means nothing:
	// a placeholder, or a position that has been deleted. It is stored.
	held     bool
	waiting  bool   // for an operator; stored
	lost     int64  // the offset below which its loss is on record; stored
	choice   choice // the policy's last answer, if that was "the client chooses"
	choosers int    // connections that have been told so; only one of them can have its way
	// proposed is true once a client has chosen proposal, or has failed to (unknown).
	proposed bool
	proposal int64
	proposer *holder
	// fresh is true from the decision until somebody has been told of it.
	fresh bool
}

// choice is the policy's leave for a kind of client to pick its own start.
type choice struct {
	kind  pluginapi.ClientKind
	from  pluginapi.From
	until time.Time
}

func (c choice) fits(client pluginapi.Client, now time.Time) bool {
	return now.Before(c.until) && c.kind == client.Kind && c.from == client.From
}

// clientOf describes c to the policy. Before its heartbeat, it is taken to be like the group's last member.
func (g *Group) clientOf(c *conn) pluginapi.Client {
	client := c.client
	if c.wants == nil && (client.Kind == "" || client.Kind == g.client.Kind) {
		client.Kind, client.From = g.client.Kind, g.client.From
	}
	return client
}

// askStart puts all of the topic's open queues to the policy, unless that is under way.
func (g *Group) askStart(h *holder) {
	t, now := h.queue.topic, g.world.Now()
	if t.asking.inFlight || h.queue.undecided.waiting {
		return
	}
	if now.Before(t.asking.restAt) {
		g.wakeBy(t.asking.restAt)
		return
	}
	facts := pluginapi.StartFacts{
		Now: now, Group: g.name, Topic: t.name, Retry: t.retry, Client: g.clientOf(h.conn), Anchor: t.anchor.Time,
	}
	topicID, count := g.world.Topic(t.name)
	for id := range count {
		q := g.queue(t, id)
		if u := &q.undecided; q.decided() {
			facts.Siblings = append(facts.Siblings, pluginapi.Position{Queue: id, Offset: q.position()})
		} else if !u.waiting && (u.proposed || !u.choice.fits(facts.Client, now)) {
			facts.Queues = append(facts.Queues, t.anchor.facts(topicID, id, q.extent))
		}
	}
	if len(facts.Queues) > 0 {
		t.asking.inFlight = true
		g.out.calls = append(g.out.calls, &StartCall{Facts: facts, topic: t, anchor: t.anchor, client: h.conn.name()})
	}
}

func (a *anchor) facts(topicID int64, id int, extent Extent) pluginapi.Queue {
	f := pluginapi.Queue{ID: id, Newer: topicID != a.TopicID || id >= len(a.Ends)}
	if f.Min, f.Max = extent.Range(); !f.Newer {
		f.Anchor = min(a.Ends[id], f.Max)
	}
	return f
}

// anchoredAt gives where q ended when the group first subscribed, or 0 if it is newer than that.
func (g *Group) anchoredAt(q *queue) int64 {
	topicID, _ := g.world.Topic(q.topic.name)
	return q.topic.anchor.facts(topicID, q.id, q.extent).Anchor
}

// StartFacts gives what the policy would be asked if the group had no position
// on a topic, and changes nothing. An empty client stands for the group's own.
func (g *Group) StartFacts(name string, client pluginapi.Client) pluginapi.StartFacts {
	a := g.newAnchor(name)
	if t := g.topics[name]; t != nil && t.anchor != nil {
		a = t.anchor
	}
	client.Kind = cmp.Or(client.Kind, g.client.Kind, pluginapi.PushConsumer)
	client.From = cmp.Or(client.From, g.client.From, pluginapi.FromLast)
	facts := pluginapi.StartFacts{
		Now: g.world.Now(), Group: g.name, Topic: name, Retry: name == g.retryTopic(), Client: client, Anchor: a.Time,
	}
	topicID, count := g.world.Topic(name)
	for id := range count {
		facts.Queues = append(facts.Queues, a.facts(topicID, id, g.world.Queue(name, id)))
	}
	return facts
}

// Started takes the policy's checked answers to call, in the order of its queues,
// or its failure. The caller has put the offset of each StartAtTime in Offset.
func (g *Group) Started(call *StartCall, policy string, starts []pluginapi.Start, failure error) {
	t, now := call.topic, g.world.Now()
	t.asking = asking{}
	g.out.wake = true
	if failure != nil {
		t.asking = asking{slow: true, restAt: now.Add(retryDelay)}
		return
	}
	if g.topics[t.name] != t || t.anchor != call.anchor {
		return // the group's offsets were deleted meanwhile
	}
	facts := call.Facts
	for i, start := range starts {
		known := call.Facts.Queues[i]
		q := t.queues[known.ID]
		if q.decided() {
			continue // an operator was quicker
		}
		d := decision.Decision{
			Kind: decision.Start, Client: call.client, Policy: policy, Result: decision.Moved,
			To: new(start.Offset), Reason: start.Reason, Warning: start.Warning,
		}
		if t.anchor.Why != "" {
			d.Reason += "; " + t.anchor.Why
		}
		switch u := &q.undecided; {
		case start.Kind == pluginapi.StartWait:
			*u = undecided{waiting: true, held: u.held, lost: u.lost}
			d.Result, d.To = decision.Waiting, nil
		case start.Kind != pluginapi.StartClientChoice:
		case !u.proposed:
			// Nothing is decided until the client's first pull shows what it chose.
			u.choice = choice{kind: facts.Client.Kind, from: facts.Client.From, until: now.Add(time.Minute)}
			continue
		case u.proposal == unknown:
			d.Result = decision.Chosen
			d.Reason += fmt.Sprintf("; the client made no choice, so the fallback applies: offset %d", start.Offset)
		default:
			lo, hi := q.extent.Range()
			d.Result, *d.To = decision.Chosen, min(max(u.proposal, lo), hi)
			d.Reason += fmt.Sprintf("; the client chose offset %d", u.proposal)
		}
		if d.To != nil {
			if *d.To > known.Anchor {
				d.Skipped = &decision.Range{From: known.Anchor, To: *d.To}
			}
			g.begin(q, *d.To)
		}
		facts.Queues = call.Facts.Queues[i : i+1]
		g.recordOn(q, d, facts)
		facts.Siblings = nil
	}
}

// begin gives q its first position.
func (g *Group) begin(q *queue, offset int64) {
	u := q.undecided
	g.setPosition(q, offset)
	q.undecided.fresh = true
	if u.choosers > 1 {
		g.fenceOff(q, "")
	} else if u.held {
		g.raiseFence(q, "")
	}
}

// keepsOwnOffsets reports whether h needs no start. One that has not asked may have
// been told to choose on an earlier connection, so nobody must have been.
func (h *holder) keepsOwnOffsets() bool {
	u := &h.queue.undecided
	return h.conn.seeks() && !h.asked && !h.lost && !u.waiting && u.choice.until.IsZero()
}

// awaitStart handles a pull of a queue that has no start: it is where the client
// chose to begin, or it must wait to be told.
func (g *Group) awaitStart(h *holder, p *Pull) Grant {
	u := &h.queue.undecided
	if !u.proposed || u.proposal == unknown {
		u.proposed, u.proposal = true, unknown
		if p.Offset >= 0 && !h.lost {
			u.proposal, u.proposer = p.Offset, h
		}
	}
	// Whatever is decided, this pull is then steered to it, which needs no second
	// decision. A negative offset gets one: that is a fault worth a record.
	// A pull consumer's further pulls, while its own choice is being decided, are seeks.
	if p.seek = h.conn.seeks() && u.proposer == h && u.proposal != p.Offset; p.Offset >= 0 && !p.seek {
		p.steered = true
	}
	g.askStart(h)
	return Grant{Action: Hold, Offset: p.Offset, Deciding: !u.waiting}
}
