// Package groups holds the rules by which a consumer group's positions move.
//
// A Group is a deterministic state machine. It does no I/O, starts no goroutine
// and is not safe for concurrent use. Requests go in through its methods, and
// whatever must then happen outside (a question for the policy, records and
// decisions to store, clients to tell) comes out through Ready. Package consume
// drives it.
//
// The parts, from the outside in:
//
//   - A conn is a client's connection. One that has sent a heartbeat is a member.
//   - A team is members that share out queues among themselves. A group whose
//     members agree has one.
//   - A lane is a tag, a SQL92 expression, or "all the rest" of a topic.
//   - A queue keeps one offset per lane: these are the group's positions.
//   - A holder is what one connection has been told about one queue.
//
// One invariant carries the promise that nothing is skipped in silence: a lane's
// offset passes a message only if the message was served to a reader of that
// lane, or a decision names the range.
package groups

import (
	"errors"
	"time"

	"github.com/tidemarkmq/tidemark/pluginapi"
)

// Limits on one group.
const (
	maxMembers = 10_000
	MaxTopics  = 4096
	maxLanes   = 4096 // per topic, those that nobody wants any more included
	// maxText bounds, each by itself, the bytes of the group's filters, of its teams'
	// subscriptions and of its locks, so that every record fits in the log.
	maxText = 2 << 20
)

// textOverhead is what one more item adds to a record, beside its own text.
const textOverhead = 64

// Errors that a client can cause.
var (
	ErrLimit      = errors.New("limit reached")
	ErrTooFast    = errors.New("the group has caused too many decisions; try again in a second")
	ErrOutOfRange = errors.New("offset out of range")
	ErrNoQueue    = errors.New("no such queue")
	ErrWanted     = errors.New("a member wants it")
	ErrNoLane     = errors.New("no such position")
	ErrMoved      = errors.New("the position is not the expected one")
)

// World is all that the rules can see outside the group.
type World interface {
	Now() time.Time
	// Topic gives a topic's id, which differs each time it is made anew, and how
	// many queues it has. A topic that does not exist has none.
	Topic(name string) (id int64, queues int)
	Queue(topic string, id int) Extent
	// Doubt says why a group that is new to a topic here may have subscribed to it
	// earlier elsewhere, if it may. Such a group reads the whole topic.
	Doubt(group, topic string) string
}

// Extent tells the offsets that a queue keeps: from lo up to, but not including, hi.
type Extent interface {
	Range() (lo, hi int64)
}

// Group is one consumer group.
type Group struct {
	name  string
	world World

	conns   map[ConnID]*conn
	members int            // connections in a clustering membership
	joins   uint64         // numbers the members in order
	kinds   map[string]int // members per distinct Wants
	ids     map[string]int // members per client id

	teams   []*team // oldest first; a sole team outlives its members
	merging merging
	version uint64 // rises whenever a holder's reading may have changed

	topics map[string]*topic
	locks  map[lockKey]lock

	// client is the last member's, and stands in for a connection that has sent no heartbeat.
	client pluginapi.Client
	// varied is true once two members, at any time, have wanted different things.
	// From then on nothing can be assumed of a connection before its heartbeat.
	varied bool
	// broadcast lists the topics of broadcasting members. It is true if all their
	// filters were tags, which clients apply again by themselves.
	broadcast map[string]bool

	budget budget
	away   []*conn   // see sendAway
	wakeAt time.Time // when waiting requests should try again; zero for never
	out    outbox
}

// New returns a group with no members and no positions.
func New(name string, world World) *Group {
	return &Group{
		name:      name,
		world:     world,
		conns:     map[ConnID]*conn{},
		kinds:     map[string]int{},
		ids:       map[string]int{},
		topics:    map[string]*topic{},
		locks:     map[lockKey]lock{},
		broadcast: map[string]bool{},
		version:   1,
	}
}

// Busy reports whether Tick has anything to do.
func (g *Group) Busy() bool {
	return g.out.dirty() || len(g.away) > 0 || !g.wakeAt.IsZero() || g.out.teamChanged
}

// Tick does the work that is put off so that it can be shared: it stores routine
// commits and tells teams of changes. Call it every few tens of milliseconds while Busy.
func (g *Group) Tick() {
	now := g.world.Now()
	if !g.wakeAt.IsZero() && !now.Before(g.wakeAt) {
		g.wakeAt = time.Time{}
		g.out.wake = true
		g.askMerge()
	}
	g.bringBack(now)
	g.tellTeams()
	if g.out.locks || now.Sub(g.out.flushedAt).Abs() >= commitInterval {
		g.out.flushedAt = now
		g.Flush()
	}
}

// commitInterval is how long routine commits gather before they are stored.
const commitInterval = 200 * time.Millisecond

// Sweep ends the memberships and locks that have run out. Call it about once a second.
func (g *Group) Sweep() {
	now := g.world.Now()
	g.expireMembers(now)
	g.expireLocks(now)
}

// Idle reports whether the group has neither a connection nor anything stored, and can be dropped.
func (g *Group) Idle() bool {
	return len(g.conns) == 0 && len(g.topics) == 0 && len(g.locks) == 0 && !g.Known() && !g.Busy() && g.Durable()
}

// Known reports whether the group has a member, a subscription or a position:
// whether an operator would say that it exists.
func (g *Group) Known() bool {
	if len(g.teams) > 0 || len(g.broadcast) > 0 || g.members > 0 {
		return true
	}
	for _, t := range g.topics {
		if t.anchor != nil {
			return true
		}
	}
	return false
}

// retryDelay is how long a question rests after the policy failed to answer it.
const retryDelay = 250 * time.Millisecond

// wakeBy makes sure that waiting requests are looked at again no later than at.
func (g *Group) wakeBy(at time.Time) {
	if g.wakeAt.IsZero() || at.Before(g.wakeAt) {
		g.wakeAt = at
	}
}
