package groups

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/consuming/pop"
	"github.com/tidemarkmq/tidemark/core/internal/consuming/position"
	"github.com/tidemarkmq/tidemark/internal/message"
)

// topic is the group's positions on a topic, and who is at work on them.
type topic struct {
	*position.Topic
	queues      []*queue // by id; nil where no request has been
	assignments []*assignment
	teams       position.Teams // of those, on the retry topic; nil until a pull needs it
	pulled      []*pulledFilter
	starting    asking     // the state of its StartCall
	placing     asking     // and of its FilterCall
	pop         *pop.Topic // nil unless it has been received
	received    time.Time  // when a receive was last served
	turn        int        // counts receives, so that each begins at another queue
}

// asking is the state of a call of which there is at most one at a time.
type asking struct {
	inFlight bool
	slow     bool // the policy failed or dawdled, so queries do not wait for it
	restAt   time.Time
}

// queue is the group's positions on a queue, and who is at work on them.
type queue struct {
	*position.Queue
	topic   *topic
	readers []*queueReader

	opening   opening
	judging   int // commits that wait for the policy
	handOvers int // queue readers that are handing over
}

// QueueRef names a queue.
type QueueRef struct {
	Topic string `json:"topic"`
	Queue int    `json:"queue"`
}

func (q *queue) ref() QueueRef { return QueueRef{q.topic.Name(), q.ID()} }

func (g *Group) retryTopic() string { return message.RetryPrefix + g.name }

func (g *Group) topic(name string) *topic {
	t := g.topics[name]
	if t == nil {
		t = &topic{Topic: g.book.Topic(name)}
		g.topics[name] = t
	}
	return t
}

// anchored gives the group's topic. If the group is new to it, it marks where the topic ended that long ago.
func (g *Group) anchored(name string, ago time.Duration) *topic {
	t := g.topic(name)
	if t.Anchor() == nil {
		a := g.book.NewAnchor(name, g.world.Now().Add(-ago))
		a.Late = ago > 0
		t.SetAnchor(a)
	}
	return t
}

func (g *Group) checkQueue(name string, id int) error {
	if _, count := g.world.Topic(name); id < 0 || id >= count {
		return fmt.Errorf("%w: topic %s has no queue %d", ErrNoQueue, name, id)
	}
	return nil
}

// locate gives the queue that a request names, and anchors its topic.
func (g *Group) locate(name string, id int, ago time.Duration) (*queue, error) {
	if q := g.find(name, id); q != nil && q.topic.Anchor() != nil {
		return q, nil
	}
	if err := g.checkQueue(name, id); err != nil {
		return nil, err
	}
	if err := g.roomForTopic(name); err != nil {
		return nil, err
	}
	return g.anchored(name, ago).queue(id), nil
}

// find gives a queue that the group has anything on, or nil.
func (g *Group) find(name string, id int) *queue {
	if t := g.topics[name]; t != nil && t.Find(id) != nil {
		return t.queue(id)
	}
	return nil
}

func (t *topic) queue(id int) *queue {
	if id >= len(t.queues) {
		t.queues = append(t.queues, make([]*queue, id+1-len(t.queues))...)
	}
	if t.queues[id] == nil {
		t.queues[id] = &queue{Queue: t.Queue(id), topic: t}
	}
	return t.queues[id]
}

// readers yields the queue readers of all of t's queues.
func (t *topic) readers(yield func(*queueReader) bool) {
	for _, q := range t.queues {
		for i := 0; q != nil && i < len(q.readers); i++ {
			if !yield(q.readers[i]) {
				return
			}
		}
	}
}

func (g *Group) sortedTopics() []*topic {
	list := make([]*topic, 0, len(g.topics))
	for _, name := range slices.Sorted(maps.Keys(g.topics)) {
		list = append(list, g.topics[name])
	}
	return list
}

// dropTopic forgets t, and what is stored of it.
func (g *Group) dropTopic(t *topic) {
	delete(g.topics, t.Name())
	g.endLeases(t)
	t.Drop()
	for qr := range t.readers {
		delete(qr.conn.readers, qr.queue)
		delete(qr.conn.pulled, t)
	}
}
