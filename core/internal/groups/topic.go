package groups

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidemarkmq/tidemark/internal/message"
)

// topic is what the group keeps for one topic.
type topic struct {
	name    string
	retry   bool      // it is the group's own retry topic
	anchor  *anchor   // nil once the group's offsets have been deleted
	deleted time.Time // when they were
	lanes   []*lane
	queues  []*queue // by id; nil where nothing is known
	asking  asking
	dirty   bool
}

// anchor is where a topic stood when the group first subscribed. It outlives the topic.
type anchor struct {
	Time    time.Time `json:"time"`
	TopicID int64     `json:"topic_id"`
	Ends    []int64   `json:"ends"` // by queue; none if the topic did not exist
	// Why is added to the reason of each start, if the anchor is not simply where this broker first heard of the group.
	Why string `json:"why,omitempty"`
}

// queue is the group's positions on one queue.
type queue struct {
	topic  *topic
	id     int
	extent Extent

	// offsets has the next offset to read for each of the topic's lanes. It is
	// nil until a start is decided.
	offsets []int64
	// served has, per lane, the offset below which all has been served, or
	// unknown if it was not stored and nobody has pulled since the broker started.
	served []int64
	// cursors has how far each team has committed, where teams share a lane.
	// The lane's own offset is the lowest of them.
	cursors map[*team]int64

	start     int64 // where the group started, or was last reset to
	startedAt time.Time
	movedAt   time.Time
	servedAt  time.Time // when the message at the position was last served
	undecided undecided
	fence     *fence
	holders   []*holder

	moves     uint32 // counts starts and resets
	judging   int    // commits that wait for the policy
	handOvers int    // holders that are handing over
	warned    int64  // the offset below which expiry has been announced
	needs     uint64 // the Seq that must be stored before anybody is answered
	dirty     bool
}

const unknown = -1

func (q *queue) decided() bool { return q.offsets != nil }

// position is the offset that the group reports: the lowest that anybody still wants.
func (q *queue) position() int64 {
	lowest := int64(unknown)
	for i, l := range q.topic.lanes {
		if l.Live && (lowest == unknown || q.offsets[i] < lowest) {
			lowest = q.offsets[i]
		}
	}
	if lowest == unknown {
		return slices.Min(q.offsets)
	}
	return lowest
}

// unreadFrom gives the lowest offset that the group might still be owed.
func (q *queue) unreadFrom() int64 {
	if !q.decided() {
		if ends := q.topic.anchor.Ends; q.id < len(ends) {
			return max(ends[q.id], q.undecided.lost)
		}
		return q.undecided.lost
	}
	return slices.Min(q.offsets)
}

func (g *Group) retryTopic() string { return message.RetryPrefix + g.name }

func (g *Group) topic(name string) *topic {
	t := g.topics[name]
	if t == nil {
		t = &topic{name: name, retry: name == g.retryTopic()}
		g.topics[name] = t
	}
	return t
}

// anchored gives the group's topic, and marks where it ends now if the group is new to it.
func (g *Group) anchored(name string) *topic {
	t := g.topic(name)
	if t.anchor == nil {
		t.anchor = g.newAnchor(name)
		g.saveTopic(t)
	}
	return t
}

func (g *Group) newAnchor(name string) *anchor {
	if why := g.world.Doubt(g.name, name); why != "" {
		return &anchor{Time: g.world.Now(), Why: why}
	}
	id, count := g.world.Topic(name)
	a := &anchor{Time: g.world.Now(), TopicID: id, Ends: make([]int64, count)}
	for i := range count {
		_, a.Ends[i] = g.world.Queue(name, i).Range()
	}
	return a
}

func (g *Group) checkQueue(name string, id int) error {
	if _, count := g.world.Topic(name); id < 0 || id >= count {
		return fmt.Errorf("%w: topic %s has no queue %d", ErrNoQueue, name, id)
	}
	return nil
}

// locate gives the queue that a request names, and anchors its topic.
func (g *Group) locate(name string, id int) (*queue, error) {
	if q := g.find(name, id); q != nil && q.topic.anchor != nil {
		return q, nil
	}
	if err := g.checkQueue(name, id); err != nil {
		return nil, err
	}
	if g.topics[name] == nil && len(g.topics) >= MaxTopics {
		return nil, fmt.Errorf("%w: group %s has %d topics", ErrLimit, g.name, MaxTopics)
	}
	return g.queue(g.anchored(name), id), nil
}

func (g *Group) find(name string, id int) *queue {
	if t := g.topics[name]; t != nil && id >= 0 && id < len(t.queues) {
		return t.queues[id]
	}
	return nil
}

func (g *Group) queue(t *topic, id int) *queue {
	if id >= len(t.queues) {
		t.queues = append(t.queues, make([]*queue, id+1-len(t.queues))...)
	}
	if t.queues[id] == nil {
		t.queues[id] = &queue{topic: t, id: id, extent: g.world.Queue(t.name, id)}
	}
	return t.queues[id]
}

func (g *Group) sortedTopics() []*topic {
	list := make([]*topic, 0, len(g.topics))
	for _, name := range slices.Sorted(maps.Keys(g.topics)) {
		list = append(list, g.topics[name])
	}
	return list
}

// known yields the queues that the group has anything on.
func (t *topic) known(yield func(*queue) bool) {
	for _, q := range t.queues {
		if q != nil && !yield(q) {
			return
		}
	}
}

// started yields the queues on which the group has a position.
func (t *topic) started(yield func(*queue) bool) {
	for q := range t.known {
		if q.decided() && !yield(q) {
			return
		}
	}
}

// dropTopic forgets t, and what is stored of it.
func (g *Group) dropTopic(t *topic) {
	delete(g.topics, t.name)
	g.out.deleted = append(g.out.deleted, Record{Key: topicKey(t.name)})
	for q := range t.known {
		g.out.deleted = append(g.out.deleted, Record{Key: queueKey(q)})
		for _, h := range q.holders {
			delete(h.conn.holders, q)
		}
	}
}

// setPosition puts every lane of q at offset.
func (g *Group) setPosition(q *queue, offset int64) {
	t := q.topic
	if len(t.lanes) == 0 {
		t.lanes = []*lane{{Live: true, Implicit: true}}
		g.saveTopic(t)
		g.version++
	}
	q.movedAt = g.world.Now()
	if !q.decided() {
		q.startedAt = q.movedAt
	}
	q.moves++
	q.offsets = slices.Repeat([]int64{offset}, len(t.lanes))
	q.served = slices.Clone(q.offsets)
	q.start, q.cursors, q.warned, q.undecided = offset, nil, 0, undecided{}
	g.saveNow(q)
}
