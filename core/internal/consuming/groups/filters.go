package groups

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tidemarkmq/tidemark/core/internal/consuming/position"
	"github.com/tidemarkmq/tidemark/internal/decision"
	"github.com/tidemarkmq/tidemark/pluginapi"
)

// FilterCall asks the policy where a filter starts that is new to the group. The caller
// passes Backdate what only the log can tell, and answers with FilterStarted.
type FilterCall struct {
	Facts pluginapi.FilterFacts
	topic *topic
	lanes []*position.Lane
	moves []uint32 // of each queue in Facts
}

// Backdate takes the first offset of the i-th queue that was stored at or after Facts.Since. A member
// may be heard of only some time after it has subscribed, and the group may have gone past that meanwhile.
func (call *FilterCall) Backdate(i int, offset int64) {
	q := &call.Facts.Queues[i]
	q.Position = min(q.Position, max(offset, q.Start))
}

// askFilters asks about the lanes that wait for a start, unless that is under way.
func (g *Group) askFilters() {
	var waiting []*topic
	for _, t := range g.topics {
		if !t.placing.inFlight && slices.ContainsFunc(t.Lanes(), awaitsPlace) {
			waiting = append(waiting, t)
		}
	}
	slices.SortFunc(waiting, func(a, b *topic) int { return cmp.Compare(a.Name(), b.Name()) })
	for _, t := range waiting {
		if g.world.Now().Before(t.placing.restAt) {
			g.wakeBy(t.placing.restAt)
		} else {
			g.askFilter(t)
		}
	}
}

func awaitsPlace(l *position.Lane) bool { return l.Live && !l.Pending.IsZero() }

// askFilter asks about the oldest lane that waits, and the tags that were wanted with it.
// A "*" whose readers left before it was placed counts as waiting, since the others may start where it stands.
func (g *Group) askFilter(t *topic) {
	oldest := slices.IndexFunc(t.Lanes(), func(l *position.Lane) bool {
		return awaitsPlace(l) || l.All() && !l.Unused() && !l.Pending.IsZero()
	})
	first, now := t.Lanes()[oldest], g.world.Now()
	call := &FilterCall{topic: t, Facts: pluginapi.FilterFacts{
		Now: now, Group: g.name, Client: g.client, Filter: pluginapi.Subscription{Topic: t.Name(), SQL: first.SQL}, Since: first.Pending,
	}}
	facts := &call.Facts
	for _, l := range t.Lanes() {
		if l == first || first.Tag != "" && l.Tag != "" && awaitsPlace(l) && l.Pending.Equal(first.Pending) {
			if call.lanes = append(call.lanes, l); l.Tag != "" {
				facts.Filter.Tags = append(facts.Filter.Tags, l.Tag)
			}
		}
	}
	slices.Sort(facts.Filter.Tags)
	for _, c := range g.connsWhere(func(c *conn) bool { return c.team != nil }) {
		if r := c.team.assignments[t.Name()]; r != nil && slices.Contains(r.pending, first) {
			facts.Client = c.client
			break
		}
	}
	all := t.All("")
	if all != nil && !all.Pending.IsZero() {
		all = nil
	} else if all != nil {
		if facts.AllWantedAt = all.Since; all.Live {
			facts.AllWantedAt = now
		}
	}
	for q := range t.Started {
		f := pluginapi.FilterQueue{ID: q.ID()}
		f.Min, f.Max = q.Range()
		f.Start, f.StartedAt = q.Origin()
		if f.Position, _ = q.Lane(first); all != nil {
			offset, _ := q.Lane(all)
			f.AllPosition = &offset
		}
		facts.Queues, call.moves = append(facts.Queues, f), append(call.moves, q.Moves())
	}
	t.placing.inFlight = true
	g.placing++
	g.out.calls = append(g.out.calls, call)
}

// FilterStarted takes the policy's checked answers to call, in the order of its queues,
// or its failure. The caller has put the offset of each StartAtTime in Offset.
func (g *Group) FilterStarted(call *FilterCall, policy string, starts []pluginapi.Start, failure error) {
	t := call.topic
	t.placing, g.out.wake = asking{}, true
	g.placing--
	defer g.askFilters()
	if failure != nil {
		t.placing = asking{slow: true, restAt: g.world.Now().Add(retryDelay)}
		return
	}
	if slices.ContainsFunc(call.lanes, func(l *position.Lane) bool { return !l.Exists() }) {
		return // the rest are asked about again
	}
	d := decision.Decision{Kind: decision.Merge, Client: call.Facts.Client.ID, Policy: policy, Result: decision.Planned, Starts: map[int]int64{}}
	var places []string
	for i, start := range starts {
		if q := t.Queue(start.Queue); q.Moves() == call.moves[i] { // else an operator was quicker
			q.Expire("")
			lo, _ := q.Range()
			d.Starts[start.Queue], d.Warning = max(start.Offset, lo), cmp.Or(d.Warning, start.Warning)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(d.Starts)) {
		places = append(places, fmt.Sprintf("%d on queue %d", d.Starts[id], id))
	}
	d.Reason = "the group now also wants " + position.Brief(position.Names(call.lanes))
	if len(places) > 0 {
		d.Reason += fmt.Sprintf(", which is covered from offset %s: %s", position.Brief(places), starts[0].Reason)
	}
	t.Place(call.lanes, d, call.Facts)
	g.version++
	for qr := range t.readers {
		q, former := qr.queue, qr.former
		if g.bind(qr); !q.Started() || !qr.asked && !qr.pulled || qr.stale || qr.seeking {
			continue
		}
		// A lane that takes over from "*" counts as served as far as that was, perhaps to another member.
		if !q.Reached(&qr.assignment.Reader, qr.next) || former != nil && qr.missed(former) {
			q.RaiseFence("")
			g.markStale(qr)
		}
	}
}

// CountCall asks how many messages a filter that has come back is owed, of those that
// the rest of the group has passed. Answer it with Counted. Nothing waits for it.
type CountCall struct {
	Topic  string
	Queues []Backlog
	lanes  []string
}

// Backlog is the messages of a queue that a Selector takes, within a range.
type Backlog struct {
	Queue int
	decision.Range
	Selector Selector
}

// ReturnFacts are the facts of the merge decision by which a group wants a dormant filter again.
type ReturnFacts struct {
	Returning []string `json:"returning"` // the lanes, as MoveFacts names them
	Messages  int64    `json:"messages"`
	Exact     bool     `json:"exact"` // if not, Messages is an upper bound
}

// LaneFacts are the facts with which the first release recorded a new filter.
type LaneFacts struct {
	Added []string      `json:"filters"` // the new lanes, as MoveFacts names them
	From  map[int]int64 `json:"from"`    // where they start, by queue
}

// noteReturn keeps from lanes that are wanted again all that the group has consumed, and has the rest counted.
func (g *Group) noteReturn(t *topic, returned []*position.Lane) {
	if len(returned) == 0 || t.Retry() {
		return
	}
	back := make(map[*position.Lane]bool, len(returned))
	for _, l := range returned {
		back[l] = true
	}
	r := t.ReaderOf(func(l *position.Lane) bool { return back[l] })
	t.Yield(&r)
	call := &CountCall{Topic: t.Name(), lanes: position.Names(returned)}
	for q := range t.Started {
		if behind := (decision.Range{From: q.From(&r), To: q.Highest()}); behind.From < behind.To {
			call.Queues = append(call.Queues, Backlog{q.ID(), behind, q.Owed(&r)})
		}
	}
	if len(call.Queues) > 0 && g.afford() {
		g.out.calls = append(g.out.calls, call)
	}
}

// Counted records the answer to call, unless the filter has missed nothing.
func (g *Group) Counted(call *CountCall, messages int64, exact bool) {
	if messages == 0 {
		return
	}
	amount := fmt.Sprint(messages, " messages")
	if messages == 1 {
		amount = "1 message"
	}
	if !exact {
		amount = "at most " + amount
	}
	g.book.Record(decision.Decision{
		Kind: decision.Merge, Topic: call.Topic, Policy: decision.ByCore, Result: decision.Planned,
		Reason: fmt.Sprintf("the group wants %s again, and is given what came meanwhile that it has not had: %s",
			position.Brief(call.lanes), amount),
	}, ReturnFacts{Returning: call.lanes, Messages: messages, Exact: exact})
}
