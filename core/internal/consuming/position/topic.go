package position

import (
	"time"

	"github.com/tidemarkmq/tidemark/internal/message"
	"github.com/tidemarkmq/tidemark/pluginapi"
)

// Topic is a group's positions on one topic.
type Topic struct {
	book  *Book
	name  string
	retry bool // it is the group's own retry topic

	anchor  *Anchor   // nil before the first subscription, and once the positions have been deleted
	deleted time.Time // when they were
	lanes   []*Lane   // oldest first; every started queue has one track for each
	queues  []*Queue  // by id; nil where nothing is known
	index   index

	dirty, dropped bool
	behind         bool  // see Behind
	expired        int64 // see Expired; it is not stored
}

// Anchor is where a topic stood when the group first subscribed. It is immutable, and outlives the topic.
type Anchor struct {
	Time    time.Time `json:"time"`
	TopicID int64     `json:"topic_id"`
	Ends    []int64   `json:"ends"` // by queue; none if the topic did not exist
	// Late is true if Ends were taken after Time, so that the true ends must be looked up by time.
	Late bool `json:"late,omitempty"`
	// Why is added to the reason of each start, if the anchor is not simply where this broker first heard of the group.
	Why string `json:"why,omitempty"`
}

// Topic begins the positions on a topic. It stores nothing yet.
func (b *Book) Topic(name string) *Topic {
	return &Topic{book: b, name: name, retry: name == message.RetryPrefix+b.group}
}

// NewAnchor marks where a topic ends now, for a group that subscribed at a time, which may be a little earlier.
func (b *Book) NewAnchor(topic string, subscribed time.Time) *Anchor {
	if why := b.world.UnknownReaders(b.group, topic); why != "" {
		return &Anchor{Time: subscribed, Why: why}
	}
	id, count := b.world.Topic(topic)
	a := &Anchor{Time: subscribed, TopicID: id, Ends: make([]int64, count)}
	for i := range count {
		_, a.Ends[i] = b.world.Queue(topic, i).Range()
	}
	return a
}

// Facts describes a queue of the topic, which now has topicID, to the policy.
func (a *Anchor) Facts(topicID int64, id int, extent Extent) pluginapi.Queue {
	f := pluginapi.Queue{ID: id, Newer: topicID != a.TopicID || id >= len(a.Ends)}
	if f.Min, f.Max = extent.Range(); !f.Newer {
		f.Anchor = min(a.Ends[id], f.Max)
	}
	return f
}

// Name is the topic's.
func (t *Topic) Name() string { return t.name }

// Retry reports whether t is the group's own retry topic.
func (t *Topic) Retry() bool { return t.retry }

// Anchor is nil unless the group has subscribed.
func (t *Topic) Anchor() *Anchor { return t.anchor }

// SetAnchor gives t the anchor that it lacks.
func (t *Topic) SetAnchor(a *Anchor) {
	t.anchor = a
	t.save()
}

// Deleted is when the positions were deleted, if t has no anchor for that reason.
func (t *Topic) Deleted() time.Time { return t.deleted }

// Find gives a queue that the group has anything on, or nil.
func (t *Topic) Find(id int) *Queue {
	if id < 0 || id >= len(t.queues) {
		return nil
	}
	return t.queues[id]
}

// Queue gives a queue, which may have no start yet.
func (t *Topic) Queue(id int) *Queue {
	if id >= len(t.queues) {
		t.queues = append(t.queues, make([]*Queue, id+1-len(t.queues))...)
	}
	if t.queues[id] == nil {
		t.queues[id] = &Queue{topic: t, id: id, extent: t.book.world.Queue(t.name, id)}
	}
	return t.queues[id]
}

// Known yields the queues that the group has anything on.
func (t *Topic) Known(yield func(*Queue) bool) {
	for _, q := range t.queues {
		if q != nil && !yield(q) {
			return
		}
	}
}

// Started yields the queues on which the group has a position.
func (t *Topic) Started(yield func(*Queue) bool) {
	for q := range t.Known {
		if q.Started() && !yield(q) {
			return
		}
	}
}

// HasStarted reports whether the group has a position on any queue.
func (t *Topic) HasStarted() bool {
	for range t.Started {
		return true
	}
	return false
}

// Drop removes what is stored of t, which must have no position left, and must not be used again.
func (t *Topic) Drop() {
	t.dropped = true
	t.book.deleted = append(t.book.deleted, Record{Key: t.key()})
	for q := range t.Known {
		t.book.deleted = append(t.book.deleted, Record{Key: q.key()})
	}
}
