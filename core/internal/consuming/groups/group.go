package groups

import (
	"errors"
	"maps"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/consuming/pop"
	"github.com/tidemarkmq/tidemark/core/internal/consuming/position"
	"github.com/tidemarkmq/tidemark/pluginapi"
)

// Limits on one group.
const (
	maxMembers = 10_000
	MaxTopics  = 4096
	maxLanes   = 4096 // per topic but the retry topic, those that nobody wants any more included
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
)

// What callers need of package position.
type (
	World     = position.World
	Extent    = position.Extent
	Record    = position.Record
	Selector  = position.Selector
	MoveFacts = position.MoveFacts
)

// Group is one consumer group.
type Group struct {
	name  string
	world World
	book  *position.Book

	terms      Terms
	admissions admissions

	conns   map[ConnID]*conn
	members int            // connections in a clustering membership
	joins   uint64         // numbers the members in order
	kinds   map[string]int // members per distinct Wants
	ids     map[string]int // members per client id

	teams     []*team // oldest first; a sole team outlives its members
	merging   merging
	gathering gathering
	placing   int    // FilterCalls in flight
	version   uint64 // rises whenever a queue reader's assignment may have changed

	topics   map[string]*topic
	behind   bool                     // one of them may be
	popped   []*topic                 // those that have been received
	released map[pop.Holder]time.Time // see release
	locks    map[QueueRef][]*lock
	// lockers has when each orderly team last asked for a lock, by its key. It outlasts a team whose members reconnect.
	lockers map[string]time.Time

	// client is the last member's, and stands in for a connection that has sent no heartbeat.
	client pluginapi.Client
	// everMixed is true once two members or pulls, at any time, have wanted different things.
	// From then on nothing can be assumed of a connection before its heartbeat.
	everMixed bool
	// broadcast lists the topics of broadcasting members. It is true if all their
	// filters were tags, which clients apply again by themselves.
	broadcast map[string]bool
	// takenOn has when this broker took on a topic that the group's members were reading by broadcast on others.
	takenOn map[string]time.Time
	growth  growth

	// handedOverAt is when a member that had been served last left. The others then need a moment to take up its queues.
	handedOverAt time.Time

	budget  budget
	leftOut []*conn   // see forceRebalance
	wakeAt  time.Time // when waiting requests should try again; zero for never
	out     outbox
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
		locks:     map[QueueRef][]*lock{},
		lockers:   map[string]time.Time{},
		book:      position.NewBook(name, world),
		broadcast: map[string]bool{},
		takenOn:   map[string]time.Time{},
		growth:    growth{found: map[string]int{}, noticed: map[string]time.Time{}},
		version:   1,
	}
}

// Busy reports whether Tick has anything to do.
func (g *Group) Busy() bool {
	return g.dirty() || len(g.leftOut) > 0 || !g.wakeAt.IsZero() || g.out.teamChanged || g.gathering.due
}

// Tick does the work that is put off so that it can be shared: it stores routine
// commits and tells teams of changes. Call it every few tens of milliseconds while Busy.
func (g *Group) Tick() {
	now := g.world.Now()
	if !g.wakeAt.IsZero() && !now.Before(g.wakeAt) {
		g.wakeAt = time.Time{}
		g.out.wake = true
		g.askMerge()
		g.askFilters()
	}
	if g.gathering.due {
		g.regroup()
	}
	g.bringBack(now)
	g.tellTeams(now)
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
	g.sweepAdmissions(now)
	g.sweepLocks(now)
	g.invite(now)
	g.sweepGrowth(now)
	maps.DeleteFunc(g.takenOn, func(_ string, at time.Time) bool { return now.Sub(at) > findTime })
}

// AtRest reports whether Sweep has nothing to do, and will not until the group is used again.
func (g *Group) AtRest() bool {
	stopped := len(g.lockers) == 0 || len(g.lockers) == 1 && len(g.teams) == 1 && g.orderly(g.teams[0]) // see expireLockers
	return stopped && len(g.conns)+len(g.locks)+len(g.takenOn)+len(g.broadcast)+len(g.growth.found)+len(g.admissions.rulings) == 0 && g.Known()
}

// Idle reports whether the group has neither a connection nor anything stored, and can be dropped.
func (g *Group) Idle() bool {
	return len(g.conns) == 0 && len(g.topics) == 0 && len(g.locks) == 0 && len(g.takenOn) == 0 && !g.Known() && !g.Busy() && g.Durable()
}

// Known reports whether the group has a member, an applicant, a subscription or a position:
// whether an operator would say that it exists.
func (g *Group) Known() bool {
	if len(g.teams) > 0 || len(g.broadcast) > 0 || g.members > 0 || len(g.applicants()) > 0 {
		return true
	}
	for _, t := range g.topics {
		if t.Anchor() != nil {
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
