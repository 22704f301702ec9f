package position

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemarkmq/tidemark/internal/decision"
)

// Record is a piece of the group's stored state. A nil Value deletes it. Keys
// are relative to the group, and a topic's sorts before its queues'.
type Record struct {
	Key   string
	Value []byte
}

const topicPrefix = "topic/"

func (t *Topic) key() string { return topicPrefix + t.name }
func (q *Queue) key() string { return q.topic.key() + "/" + strconv.Itoa(q.id) }

// TopicOf names the topic that a record belongs to, if it is one of this package's.
func TopicOf(r Record) (name string, ok bool) {
	name, ok = strings.CutPrefix(r.Key, topicPrefix)
	name, _, _ = strings.Cut(name, "/")
	return name, ok
}

type topicRecord struct {
	Anchor  *Anchor   `json:"anchor,omitempty"`
	Deleted time.Time `json:"deleted,omitzero"`
	Lanes   []*Lane   `json:"lanes,omitempty"`
}

// queueRecord has its lists in the order of the topic's lanes.
type queueRecord struct {
	Offsets   []int64                  `json:"offsets,omitempty"`
	Served    []int64                  `json:"served,omitempty"`
	Begins    []int64                  `json:"begins,omitempty"`
	Yields    []int64                  `json:"yields,omitempty"`
	Islands   map[int][]decision.Range `json:"islands,omitempty"`
	Former    []stretch                `json:"former,omitempty"`
	AtRest    bool                     `json:"at_rest,omitempty"`
	Replaying bool                     `json:"replaying,omitempty"`
	Start     int64                    `json:"start,omitempty"`
	StartedAt int64                    `json:"started_at,omitempty"` // Unix milliseconds
	MovedAt   int64                    `json:"moved_at,omitempty"`
	Fence     *Fence                   `json:"fence,omitempty"`
	Open
}

func (t *Topic) record() Record {
	return Record{t.key(), Marshal(topicRecord{t.anchor, t.deleted, t.lanes})}
}

func (q *Queue) record() Record {
	r := queueRecord{Former: q.former, Fence: q.fence, Replaying: q.replaying, Open: q.open, Islands: map[int][]decision.Range{}}
	for i, k := range q.tracks {
		r.Offsets, r.Served = append(r.Offsets, k.offset), append(r.Served, k.served)
		r.Begins, r.Yields = append(r.Begins, k.begin), append(r.Yields, k.yields)
		if len(k.islands) > 0 {
			r.Islands[i] = k.islands
		}
	}
	if q.Started() {
		r.AtRest, r.Start, r.StartedAt, r.MovedAt = q.atRest, q.start, q.startedAt.UnixMilli(), q.movedAt.UnixMilli()
	}
	return Record{q.key(), Marshal(r)}
}

// Load takes t's records, in the order of their keys.
func (t *Topic) Load(r Record) error {
	if number, isQueue := strings.CutPrefix(r.Key, t.key()+"/"); isQueue {
		id, err := strconv.ParseUint(number, 10, 16)
		if err != nil {
			return err
		}
		return t.Queue(int(id)).load(r.Value)
	}
	var stored topicRecord
	if err := json.Unmarshal(r.Value, &stored); err != nil {
		return err
	}
	t.anchor, t.deleted = stored.Anchor, stored.Deleted
	t.setLanes(stored.Lanes)
	for i, l := range t.lanes {
		if l == nil {
			return fmt.Errorf("lane %d is missing", i)
		}
		l.index = i
		if err := l.compile(); err != nil {
			return err
		}
	}
	return nil
}

func (q *Queue) load(value []byte) error {
	var r queueRecord
	if err := json.Unmarshal(value, &r); err != nil {
		return err
	}
	q.fence, q.open = r.Fence, r.Open
	if len(r.Offsets) == 0 {
		return nil
	}
	lanes := q.topic.lanes
	if len(r.Offsets) != len(lanes) || q.topic.anchor == nil {
		return fmt.Errorf("it has %d offsets, and its topic has %d lanes", len(r.Offsets), len(lanes))
	}
	if len(r.Begins) != len(lanes) || len(r.Yields) != len(lanes) {
		r.deriveRanges(q.topic)
	}
	q.tracks = make([]track, len(lanes))
	for i, offset := range r.Offsets {
		q.tracks[i] = track{begin: r.Begins[i], offset: offset, served: offset, islands: r.Islands[i], yields: r.Yields[i]}
		if i < len(r.Served) {
			q.tracks[i].served = max(offset, r.Served[i])
		}
	}
	q.former = r.Former
	for i := range q.former {
		if err := q.former[i].compile(); err != nil {
			return err
		}
	}
	q.start, q.startedAt, q.movedAt = r.Start, time.UnixMilli(r.StartedAt), time.UnixMilli(r.MovedAt)
	q.atRest, q.unsure, q.replaying = r.AtRest, !r.AtRest, r.Replaying
	_, q.loadedEnd = q.Range()
	return nil
}

// deriveRanges migrates a record of the first release, which has only offsets. There a lane began at the position of "*"
// if the group had one, and otherwise at that of an older lane. Each is taken to have begun as late as it can
// have, so the worst is that a message comes again.
func (r *queueRecord) deriveRanges(t *Topic) {
	r.Begins, r.Yields = make([]int64, len(t.lanes)), make([]int64, len(t.lanes))
	older := r.Start
	for i, l := range t.lanes {
		latest := older
		if all := t.All(l.Source); all == l && r.Offsets[i] > slices.Min(r.Offsets) || t.retry && l.SQL != "" && all == nil {
			latest = r.Offsets[i]
		} else if all != nil && all != l {
			latest = r.Offsets[all.index]
		}
		if r.Begins[i] = min(r.Offsets[i], latest); !l.Live {
			r.Yields[i] = slices.Max(r.Offsets)
		}
		if older = max(older, r.Offsets[i]); i == 0 {
			older = r.Offsets[0]
		}
	}
}
