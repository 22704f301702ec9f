// Package topics knows which topics exist, how many queues each has, and who may
// read and write them.
package topics

import (
	"errors"
	"fmt"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
	"github.com/tidemarkmq/tidemark/internal/message"
)

// Refusals. Each is wrapped with the topic's name and the cause. An illegal name
// wraps message.ErrBadName.
var (
	ErrNotFound     = errors.New("no such topic")
	ErrNoPermission = errors.New("not permitted")
	ErrBadQueue     = errors.New("no such queue")
	ErrInvalid      = errors.New("invalid topic settings")
	ErrTooMany      = errors.New("too many topics")
	ErrQuota        = errors.New("over quota")
)

const maxAttributeBytes = 4096

// Perm is a set of permissions, with the values that clients see in routes.
type Perm int

const (
	Inherit Perm = 1 << iota // may be the template of an auto-created topic
	Write
	Read
	priority // unused by RocketMQ too, but its tools may set it

	ReadWrite = Read | Write
)

// Config is what an operator says about a topic.
type Config struct {
	Name        string `json:"name"`
	ReadQueues  int    `json:"read_queues"`
	WriteQueues int    `json:"write_queues"`
	Perm        Perm   `json:"perm"`

	// The rest is only kept and shown to clients and tools, except for the attributes reserve.time and, in gRPC sends, message.type.
	SysFlag    int               `json:"sys_flag,omitempty"`
	Order      bool              `json:"order,omitempty"`
	Attributes map[string]string `json:"attributes,omitempty"`

	// Creator matters only if the topic is new. A Topic has its Owner instead.
	Creator Creator `json:"-"`
}

// Creator is the user who makes a topic, and how many it may have made. The zero value is nobody, with no limit.
type Creator struct {
	User      string
	MaxTopics int64
}

func (c *Config) check() error {
	if err := message.CheckTopic(c.Name); err != nil {
		return err
	}
	if min(c.ReadQueues, c.WriteQueues) < 0 || max(c.ReadQueues, c.WriteQueues) > message.MaxQueues {
		return fmt.Errorf("%w: %s asks for %d read and %d write queues; each must be from 0 to %d",
			ErrInvalid, c.Name, c.ReadQueues, c.WriteQueues, message.MaxQueues)
	}
	if c.Perm&^(Inherit|ReadWrite|priority) != 0 {
		return fmt.Errorf("%w: %s asks for permission %d; use 2 (write), 4 (read) or 6 (both)", ErrInvalid, c.Name, c.Perm)
	}
	size := 0
	for name, value := range c.Attributes {
		size += len(name) + len(value)
	}
	if size > maxAttributeBytes {
		return fmt.Errorf("%w: %s has %d bytes of attributes, and the limit is %d", ErrInvalid, c.Name, size, maxAttributeBytes)
	}
	return nil
}

// Topic is a topic as it was at one moment. It never changes; a change makes a new one.
type Topic struct {
	Config
	ID      int64          // above 0, and differs each time the name is made anew
	Created time.Time      // zero for a system topic
	Changed time.Time      // when it was made or last changed; zero if that was before the broker started
	Owner   string         // the user who created it, if one did
	Queues  []*store.Queue // every queue that it has had since, so at least both counts
	System  bool           // the broker's own: it cannot be changed or deleted
	Reserve time.Duration  // the attribute reserve.time, or 0 if none is in force
}

// Readable says whether consumers may read the topic.
func (t *Topic) Readable() bool { return t.Perm&Read != 0 }

// Writable says whether producers may send to the topic.
func (t *Topic) Writable() bool { return t.Perm&Write != 0 }

// Queue returns any queue that the topic has had, whatever its permissions.
func (t *Topic) Queue(id int) (*store.Queue, error) { return t.queueBelow(id, len(t.Queues)) }

// ReadQueue returns a queue if consumers may read it.
func (t *Topic) ReadQueue(id int) (*store.Queue, error) {
	if !t.Readable() {
		return nil, fmt.Errorf("%w: topic %s is closed to consumers", ErrNoPermission, t.Name)
	}
	return t.queueBelow(id, t.ReadQueues)
}

// WriteQueue returns a queue if producers may send to it. That includes one that
// is only read, since a producer learns of a lower write count up to 30 s late.
func (t *Topic) WriteQueue(id int) (*store.Queue, error) {
	if !t.Writable() {
		return nil, fmt.Errorf("%w: topic %s is closed to producers", ErrNoPermission, t.Name)
	}
	return t.queueBelow(id, max(t.ReadQueues, t.WriteQueues))
}

func (t *Topic) queueBelow(id, count int) (*store.Queue, error) {
	if id < 0 || id >= count {
		return nil, fmt.Errorf("%w: queue %d of topic %s, which has %d", ErrBadQueue, id, t.Name, count)
	}
	return t.Queues[id], nil
}
