package pop

import (
	"maps"
	"slices"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/consuming/position"
	"github.com/tidemarkmq/tidemark/internal/decision"
)

// Topic is a group's receiving of one topic.
type Topic struct {
	positions *position.Topic
	ordered   bool
	lanes     []ownedLane // by id
	owned     map[*position.Lane]bool
	queues    []*Queue // by id; nil where nothing was received
	open      int

	dirty   bool              // something differs from its record
	relist  bool              // lanes does
	deleted []position.Record // what is to be deleted
}

// ownedLane has a short name for a lane, which the keys of records use.
type ownedLane struct {
	*position.Lane
	id int
}

// NewTopic owns no lane yet.
func NewTopic(positions *position.Topic) *Topic {
	return &Topic{positions: positions, owned: map[*position.Lane]bool{}}
}

// Owns reports whether l is received by POP. A nil Topic owns nothing.
func (t *Topic) Owns(l *position.Lane) bool { return t != nil && t.owned[l] }

// Open counts the open messages, once for each lane that has them.
func (t *Topic) Open() int { return t.open }

// Own takes on lanes, from their positions.
func (t *Topic) Own(lanes []*position.Lane) {
	for _, l := range lanes {
		id := 0
		if n := len(t.lanes); n > 0 {
			id = t.lanes[n-1].id + 1
		}
		t.lanes, t.owned[l] = append(t.lanes, ownedLane{l, id}), true
	}
	t.dirty, t.relist = true, true
	t.Sync()
}

// Disown leaves lanes to pulls, which are given what is open and not what is finished. It reports whether anything was finished beyond a position.
func (t *Topic) Disown(lanes []*position.Lane) (finished bool) {
	t.Sync()
	for q := range t.known {
		for _, l := range lanes {
			if k := q.byKey[l.Key]; k != nil {
				ranges := k.finished()
				q.positions.Finished(l, ranges)
				finished = finished || len(ranges) > 0
			}
		}
	}
	for _, l := range lanes {
		delete(t.owned, l)
	}
	t.Sync()
	return finished
}

// finished lists the ranges beyond k's position that have nothing open.
func (k *track) finished() (ranges []decision.Range) {
	if k == nil {
		return nil
	}
	from := k.at
	for offset := range k.all {
		if from < offset {
			ranges = append(ranges, decision.Range{From: from, To: offset})
		}
		from = offset + 1
	}
	if from < k.next {
		ranges = append(ranges, decision.Range{From: from, To: k.next})
	}
	return ranges
}

// SetOrdered says whether a message waits for the earlier ones of its message group.
func (t *Topic) SetOrdered(ordered bool) {
	if t.ordered != ordered {
		t.ordered, t.dirty, t.relist = ordered, true, true
		for q := range t.known {
			q.chain()
		}
	}
}

// Sync follows whatever else has changed the lanes or moved their positions. It must come
// between such a change and both the next use of t and the storing of the change.
func (t *Topic) Sync() {
	maps.DeleteFunc(t.owned, func(l *position.Lane, _ bool) bool { return !l.Exists() })
	if len(t.owned) < len(t.lanes) {
		t.lanes = slices.DeleteFunc(t.lanes, func(l ownedLane) bool { return !t.owned[l.Lane] })
		t.dirty, t.relist = true, true
	}
	for q := range t.known {
		q.sync()
	}
}

// Queue gives the receiving of a queue that has a start, and syncs it.
func (t *Topic) Queue(positions *position.Queue) *Queue {
	id := positions.ID()
	if id >= len(t.queues) {
		t.queues = append(t.queues, make([]*Queue, id+1-len(t.queues))...)
	}
	if t.queues[id] == nil {
		t.queues[id] = &Queue{topic: t, positions: positions, byKey: map[position.Key]*track{}, moves: positions.Moves()}
	}
	t.queues[id].sync()
	return t.queues[id]
}

// Find gives a queue that has been received, or nil. t may be nil.
func (t *Topic) Find(id int) *Queue {
	if t == nil || id < 0 || id >= len(t.queues) {
		return nil
	}
	return t.queues[id]
}

func (t *Topic) known(yield func(*Queue) bool) {
	for _, q := range t.queues {
		if q != nil && !yield(q) {
			return
		}
	}
}

// Release has what each of some holders holds run out at a time. Its receipts are good until then.
func (t *Topic) Release(holders map[Holder]time.Time) {
	for q := range t.known {
		for _, k := range q.tracks {
			for _, p := range k.pages {
				held := false
				for i := range p.entries {
					e := &p.entries[i]
					if at, leaves := holders[e.holder]; leaves {
						e.holder, e.due, held = 0, min(e.due, at.UnixMilli()), true
					}
				}
				if held {
					k.touch(p)
					q.save()
				}
			}
		}
	}
}
