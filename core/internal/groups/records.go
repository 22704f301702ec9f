package groups

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemarkmq/tidemark/pluginapi"
)

// Record is a piece of the group's stored state. A nil Value deletes it. Keys
// are relative to the group, and a topic's sorts before its queues'.
type Record struct {
	Key   string
	Value []byte
}

const (
	groupKey    = "group"
	locksKey    = "locks"
	topicPrefix = "topic/"
)

func topicKey(name string) string { return topicPrefix + name }
func queueKey(q *queue) string    { return topicKey(q.topic.name) + "/" + strconv.Itoa(q.id) }

type groupRecord struct {
	// Teams has each team's subscriptions. Members are not stored: they are connections.
	Teams     [][]pluginapi.Subscription `json:"teams,omitempty"`
	Client    pluginapi.Client           `json:"client"`
	Varied    bool                       `json:"varied,omitempty"`
	Broadcast map[string]bool            `json:"broadcast,omitempty"`
}

type topicRecord struct {
	Anchor  *anchor   `json:"anchor,omitempty"`
	Deleted time.Time `json:"deleted,omitzero"`
	Lanes   []*lane   `json:"lanes,omitempty"`
}

type queueRecord struct {
	Offsets []int64 `json:"offsets,omitempty"` // in the order of the topic's lanes
	// Served is kept only where members have differed. There a client's word for
	// how far it had read cannot be taken, as it may have read with another filter.
	Served    []int64 `json:"served,omitempty"`
	Start     int64   `json:"start,omitempty"`
	StartedAt int64   `json:"started_at,omitempty"` // Unix milliseconds
	MovedAt   int64   `json:"moved_at,omitempty"`
	Fence     *fence  `json:"fence,omitempty"`
	Held      bool    `json:"held,omitempty"`
	Waiting   bool    `json:"waiting,omitempty"`
	Lost      int64   `json:"lost,omitempty"`
}

type lockRecord struct {
	lockKey
	Client string `json:"client"`
}

// takeRecords gives all that has changed, so a topic's lanes and its queues' offsets are always stored together.
func (g *Group) takeRecords() []Record {
	o := &g.out
	records := o.deleted
	if o.group {
		records = append(records, g.groupRecord())
	}
	if o.locks {
		records = append(records, g.locksRecord())
	}
	for _, t := range o.topics {
		if t.dirty = false; g.topics[t.name] == t {
			records = append(records, Record{topicKey(t.name), marshal(topicRecord{t.anchor, t.deleted, t.lanes})})
		}
	}
	for _, q := range o.queues {
		if q.dirty = false; g.topics[q.topic.name] != q.topic {
			continue
		}
		r := queueRecord{Offsets: q.offsets, Fence: q.fence, Held: q.undecided.held, Waiting: q.undecided.waiting, Lost: q.undecided.lost}
		if q.decided() {
			r.Start, r.StartedAt, r.MovedAt = q.start, q.startedAt.UnixMilli(), q.movedAt.UnixMilli()
		}
		if g.varied {
			r.Served = q.served
		}
		records = append(records, Record{queueKey(q), marshal(r)})
	}
	o.group, o.locks, o.deleted, o.topics, o.queues = false, false, nil, o.topics[:0], o.queues[:0]
	return records
}

func (g *Group) groupRecord() Record {
	if len(g.teams) == 0 && len(g.broadcast) == 0 && g.members == 0 && !g.varied {
		return Record{Key: groupKey}
	}
	r := groupRecord{Client: g.client, Varied: g.varied, Broadcast: g.broadcast}
	for _, t := range g.teams {
		r.Teams = append(r.Teams, t.wants.subscriptions())
	}
	return Record{groupKey, marshal(r)}
}

func (g *Group) locksRecord() Record {
	if len(g.locks) == 0 {
		return Record{Key: locksKey}
	}
	var list []lockRecord
	for key, l := range g.locks {
		list = append(list, lockRecord{key, l.client})
	}
	slices.SortFunc(list, func(a, b lockRecord) int {
		return cmp.Or(cmp.Compare(a.Team, b.Team), cmp.Compare(a.Topic, b.Topic), a.Queue-b.Queue)
	})
	return Record{locksKey, marshal(list)}
}

// Load returns the group that records describe. They must be in the order of their keys.
func Load(name string, world World, records []Record) (*Group, error) {
	g := New(name, world)
	for _, r := range records {
		if err := g.load(r); err != nil {
			return nil, fmt.Errorf("group %s: record %q: %w", name, r.Key, err)
		}
	}
	if len(g.teams) > 1 {
		// Teams pass over one another's retries, and which of them will come back is not known.
		if q := g.find(g.retryTopic(), 0); q != nil && q.decided() {
			g.raiseFence(q, "")
		}
	}
	g.arrange()
	return g, nil
}

func (g *Group) load(r Record) error {
	switch r.Key {
	case groupKey:
		return g.loadGroup(r.Value)
	case locksKey:
		var list []lockRecord
		err := json.Unmarshal(r.Value, &list)
		for _, l := range list {
			g.locks[l.lockKey] = lock{client: l.Client, until: g.world.Now().Add(lockLife)}
		}
		return err
	}
	name, number, isQueue := strings.Cut(strings.TrimPrefix(r.Key, topicPrefix), "/")
	t := g.topic(name)
	if !isQueue {
		return t.load(r.Value)
	}
	id, err := strconv.ParseUint(number, 10, 16)
	if err != nil {
		return err
	}
	return g.queue(t, int(id)).load(r.Value)
}

func (g *Group) loadGroup(value []byte) error {
	r := groupRecord{Broadcast: g.broadcast}
	if err := json.Unmarshal(value, &r); err != nil {
		return err
	}
	g.client, g.varied = r.Client, r.Varied
	for _, subscriptions := range r.Teams {
		w, err := parseWants(subscriptions)
		if err != nil {
			return err
		}
		g.teams = append(g.teams, newTeam(w))
	}
	return nil
}

func (t *topic) load(value []byte) error {
	var r topicRecord
	if err := json.Unmarshal(value, &r); err != nil {
		return err
	}
	t.anchor, t.deleted, t.lanes = r.Anchor, r.Deleted, r.Lanes
	for i, l := range t.lanes {
		l.index = i
		if err := l.compile(); err != nil {
			return err
		}
	}
	return nil
}

func (q *queue) load(value []byte) error {
	var r queueRecord
	if err := json.Unmarshal(value, &r); err != nil {
		return err
	}
	q.fence, q.undecided = r.Fence, undecided{held: r.Held, waiting: r.Waiting, lost: r.Lost}
	if r.Offsets == nil {
		return nil
	}
	if len(r.Offsets) != len(q.topic.lanes) || q.topic.anchor == nil {
		return fmt.Errorf("it has %d offsets, and its topic has %d lanes", len(r.Offsets), len(q.topic.lanes))
	}
	q.offsets, q.served = r.Offsets, slices.Repeat([]int64{unknown}, len(r.Offsets))
	copy(q.served, r.Served)
	q.start, q.startedAt, q.movedAt = r.Start, time.UnixMilli(r.StartedAt), time.UnixMilli(r.MovedAt)
	return nil
}
