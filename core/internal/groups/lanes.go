package groups

import (
	"fmt"
	"slices"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/filter"
	"github.com/tidemarkmq/tidemark/internal/decision"
)

// startingPeriod is how long after a group's first start a new lane still starts
// where the group did. Spring starts an application's listeners one by one.
const startingPeriod = time.Minute

// laneKey says which messages a lane has. With neither Tag nor SQL it has all
// those that no other lane of the same Source has.
type laneKey struct {
	Source string `json:"source,omitempty"` // on the retry topic: the topic that they were first sent to
	Tag    string `json:"tag,omitempty"`
	SQL    string `json:"sql,omitempty"`
}

func (k laneKey) rest() bool { return k.Tag == "" && k.SQL == "" }

// String is distinct for distinct keys, and fit to show.
func (k laneKey) String() string {
	name := "*"
	if k.Tag != "" {
		name = "tag " + k.Tag
	} else if k.SQL != "" {
		name = "sql " + k.SQL
	}
	if k.Source != "" {
		return k.Source + ": " + name
	}
	return name
}

// lane is a part of a topic's messages with positions of its own. It outlives the members that want it.
type lane struct {
	laneKey
	// Live is true if a team wants it, or did when the topic last had any readers.
	Live bool `json:"live,omitempty"`
	// Since is when it stopped being live. It is zero if it never was.
	Since time.Time `json:"since,omitzero"`
	// Implicit marks the one lane of a topic that nobody has subscribed to by
	// heartbeat. The first subscription replaces it.
	Implicit bool `json:"implicit,omitempty"`

	sql     *filter.Filter
	index   int        // in its topic's lanes; dropped once it is gone
	readers []*reading // of the teams that read it now
}

const dropped = -1

// compile readies a lane that was stored, or that another broker named.
func (l *lane) compile() (err error) {
	if l.SQL != "" {
		l.sql, err = filter.SQL(l.SQL)
	}
	return err
}

// lanesOf gives the lanes that w names on a topic, each with its filter. A retry
// keeps the topic and tag that it first had, so it is read by whoever reads those.
func (g *Group) lanesOf(w *Wants, name string) []lane {
	if name != g.retryTopic() {
		return filterLanes("", w.filters[name])
	}
	var lanes []lane
	for _, source := range w.topics {
		if source != name {
			lanes = append(lanes, filterLanes(source, w.filters[source])...)
		}
	}
	if len(lanes) == 0 {
		return filterLanes("", nil)
	}
	return lanes
}

func filterLanes(source string, f *filter.Filter) []lane {
	if f == nil || f.All() {
		return []lane{{laneKey: laneKey{Source: source}}}
	}
	if f.SQL() != "" {
		return []lane{{laneKey: laneKey{Source: source, SQL: f.SQL()}, sql: f}}
	}
	lanes := make([]lane, len(f.Tags()))
	for i, tag := range f.Tags() {
		lanes[i].laneKey = laneKey{Source: source, Tag: tag}
	}
	return lanes
}

func (t *topic) laneIndex() map[laneKey]*lane {
	index := make(map[laneKey]*lane, len(t.lanes))
	for _, l := range t.lanes {
		if !l.Implicit {
			index[l.laneKey] = l
		}
	}
	return index
}

// missing gives those of wanted that t lacks.
func (t *topic) missing(wanted []lane) []lane {
	index := t.laneIndex()
	return slices.DeleteFunc(wanted, func(l lane) bool { return index[l.laneKey] != nil })
}

func (k laneKey) size() int { return len(k.Source) + len(k.Tag) + len(k.SQL) + textOverhead }

// roomForLanes says why the group cannot keep positions for w as well, if it cannot.
func (g *Group) roomForLanes(w *Wants) error {
	lanes, subscriptions := 0, 0
	for _, t := range g.topics {
		for _, l := range t.lanes {
			lanes += l.size()
		}
	}
	counted := map[string]bool{}
	count := func(w *Wants) {
		if !counted[w.key] {
			counted[w.key], subscriptions = true, subscriptions+w.size
		}
	}
	count(w)
	for _, c := range g.conns {
		if c.clustering() {
			count(c.wants)
		}
	}
	for _, name := range w.topics {
		wanted, have := g.lanesOf(w, name), 0
		if t := g.topics[name]; t != nil {
			wanted, have = t.missing(wanted), len(t.lanes)
		}
		if have+len(wanted) > maxLanes {
			return fmt.Errorf("%w: group %s would keep positions for %d tags and filters of %s, and the limit is %d",
				ErrLimit, g.name, have+len(wanted), name, maxLanes)
		}
		for _, l := range wanted {
			lanes += l.size()
		}
	}
	if max(lanes, subscriptions) > maxText {
		return fmt.Errorf("%w: the subscriptions of group %s would take more than %d MiB", ErrLimit, g.name, maxText>>20)
	}
	return nil
}

// subscribe anchors w's topics, and gives a position to each lane that is new.
func (g *Group) subscribe(w *Wants, client string) {
	grown := false
	for _, name := range w.topics {
		t := g.anchored(name)
		if fresh := t.missing(g.lanesOf(w, name)); len(fresh) > 0 {
			g.addLanes(t, fresh, client)
			grown = true
		}
	}
	if grown {
		g.arrange()
	}
}

// LaneFacts are the facts of the merge decision by which a group comes to want more of a topic.
type LaneFacts struct {
	Added []string      `json:"filters"` // the new lanes, as MoveFacts names them
	From  map[int]int64 `json:"from"`    // where they start, by queue
}

func (g *Group) addLanes(t *topic, fresh []lane, client string) {
	now := g.world.Now()
	index := t.laneIndex()
	implicit := len(t.lanes) == 1 && t.lanes[0].Implicit
	starts := map[int]int64{}
	for q := range t.started {
		if implicit {
			q.start, q.startedAt = q.offsets[0], now
		}
		offset := q.position()
		if now.Sub(q.startedAt) < startingPeriod {
			lo, _ := q.extent.Range()
			offset = min(offset, max(q.start, lo))
		}
		for _, l := range fresh {
			at, served := offset, offset
			if rest := index[laneKey{Source: l.Source}]; rest != nil {
				at, served = q.offsets[rest.index], q.served[rest.index]
			} else if implicit {
				served = q.served[0]
			}
			q.offsets, q.served = append(q.offsets, at), append(q.served, served)
			starts[q.id] = at
		}
		g.save(q)
	}
	names := make([]string, len(fresh))
	for i := range fresh {
		fresh[i].index = len(t.lanes)
		t.lanes = append(t.lanes, &fresh[i])
		names[i] = fresh[i].String()
	}
	g.saveTopic(t)
	if implicit {
		g.dropLanes(t, func(l *lane) bool { return l.Implicit })
	} else if len(starts) > 0 && !t.retry {
		var places []string
		for q := range t.started {
			places = append(places, fmt.Sprintf("%d on queue %d", starts[q.id], q.id))
		}
		g.record(decision.Decision{
			Kind: decision.Merge, Topic: t.name, Client: client, Policy: decision.ByCore, Result: decision.Planned,
			Reason: fmt.Sprintf("the group now also wants %s, which is covered from offset %s", brief(names), brief(places)),
		}, LaneFacts{Added: names, From: starts})
	}
}

// dropLanes forgets the lanes that gone picks, and reports whether there were any. The caller arranges.
func (g *Group) dropLanes(t *topic, gone func(*lane) bool) bool {
	var kept []*lane
	var keep []int
	for i, l := range t.lanes {
		if gone(l) {
			l.index = dropped
			continue
		}
		l.index = len(kept)
		kept, keep = append(kept, l), append(keep, i)
	}
	if len(kept) == len(t.lanes) {
		return false
	}
	t.lanes = kept
	for q := range t.started {
		for to, from := range keep {
			q.offsets[to], q.served[to] = q.offsets[from], q.served[from]
		}
		q.offsets, q.served = q.offsets[:len(keep)], q.served[:len(keep)]
		g.save(q)
	}
	g.saveTopic(t)
	return true
}

// forgetUnadmitted drops the lanes and anchors that only refused members asked for.
func (g *Group) forgetUnadmitted() {
	for _, t := range g.sortedTopics() {
		asked := map[laneKey]bool{}
		for _, c := range g.conns {
			if c.clustering() && c.refused == "" && c.wants.filters[t.name] != nil {
				for _, l := range g.lanesOf(c.wants, t.name) {
					asked[l.laneKey] = true
				}
			}
		}
		unadmitted := func(l *lane) bool { return !l.Live && l.Since.IsZero() && !asked[l.laneKey] }
		if slices.ContainsFunc(t.lanes, func(l *lane) bool { return !unadmitted(l) }) {
			if g.dropLanes(t, unadmitted) {
				g.arrange()
			}
		} else if len(t.lanes) > 0 && len(t.queues) == 0 {
			g.dropTopic(t)
		}
	}
}
