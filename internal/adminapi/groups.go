package adminapi

import (
	"time"

	"github.com/tidemarkmq/tidemark/internal/decision"
	"github.com/tidemarkmq/tidemark/pluginapi"
)

// Groups lists the consumer groups.
type Groups struct {
	Groups    []GroupSummary `json:"groups"` // by name
	Unreached []Unreached    `json:"unreached,omitempty"`
}

// GroupSummary is a group in one line.
type GroupSummary struct {
	Name    string   `json:"name"`
	Policy  string   `json:"policy"`
	State   string   `json:"state"` // running, stopped, waiting or failing
	Members int      `json:"members"`
	Topics  []string `json:"topics"` // without its retry topic
	Lag     int64    `json:"lag"`    // kept messages that it has not committed, retries included
}

// The states of a group.
const (
	Running = "running"
	Stopped = "stopped"
	Waiting = "waiting" // for an operator, on some queue
	Failing = "failing" // its last question to its policy failed
)

// Group is where a group stands, and why.
type Group struct {
	GroupSummary
	Now           time.Time                `json:"now"`
	PolicyError   string                   `json:"policy_error,omitempty"`
	DeadLetters   int64                    `json:"dead_letters"`
	Subscriptions []pluginapi.Subscription `json:"subscriptions"` // of all teams, or of the last one if it is stopped
	Clients       []Member                 `json:"clients"`
	Positions     []GroupTopic             `json:"positions"`
	Merge         *decision.Decision       `json:"merge,omitempty"` // the latest of kind merge, without facts or plan
	Findings      []Finding                `json:"findings"`

	// In a cluster, the summary and the dead letters count all brokers, and the rest is this one's.
	Broker    string      `json:"broker,omitempty"`
	Others    []Group     `json:"others,omitempty"` // each other broker's own part
	Unreached []Unreached `json:"unreached,omitempty"`
}

// Member is a connection that has sent a heartbeat.
type Member struct {
	Client        pluginapi.Client         `json:"client"`
	Address       string                   `json:"address"`
	Broadcast     bool                     `json:"broadcast,omitempty"`
	Subscriptions []pluginapi.Subscription `json:"subscriptions"`
	Team          int                      `json:"team"`              // counted from 1; 0 if it has none
	Standby       []string                 `json:"standby,omitempty"` // topics on which its team is given nothing
	Refused       string                   `json:"refused,omitempty"` // why it has no team
}

// GroupTopic is where a group stands on one topic.
type GroupTopic struct {
	Topic  string     `json:"topic"`
	Retry  bool       `json:"retry,omitempty"` // it is the group's retry topic
	Anchor time.Time  `json:"anchor"`          // when the group first subscribed
	Lag    int64      `json:"lag"`
	Queues []Position `json:"queues"` // none if the topic does not exist
}

// Position is where a group stands on one queue.
type Position struct {
	Queue     int                `json:"queue"`
	Min       int64              `json:"min"`
	Max       int64              `json:"max"`
	Started   bool               `json:"started"`           // if not, committed and pulled are where the queue ended at the anchor
	Waiting   bool               `json:"waiting,omitempty"` // the policy wants an operator to give the start
	Committed int64              `json:"committed"`
	Pulled    int64              `json:"pulled"`
	Lag       int64              `json:"lag"`                 // counts only kept messages
	Lanes     map[string]int64   `json:"lanes,omitempty"`     // the offset of each tag or filter, if they differ
	MovedAt   time.Time          `json:"moved_at,omitzero"`   // when committed last changed
	HeldSince time.Time          `json:"held_since,omitzero"` // since when pulled has been ahead, with no commit
	Fenced    bool               `json:"fenced,omitempty"`    // a move is still protected against old commits
	Origin    *decision.Decision `json:"origin,omitempty"`    // the latest start or reset, without its facts
	Decision  *decision.Decision `json:"decision,omitempty"`  // the latest of any other kind, if it is later still
}

// History is a group's position on a topic over time.
type History struct {
	Group  string         `json:"group"`
	Topic  string         `json:"topic"`
	Since  time.Time      `json:"since"`
	Until  time.Time      `json:"until"`
	Queues []QueueHistory `json:"queues"`
}

// QueueHistory is one queue's points. Each holds until the next.
type QueueHistory struct {
	Queue  int     `json:"queue"`
	Points []Point `json:"points"` // oldest first; unless "until" was given, the last is the present
}

// Point is a queue's range, and a group's position in it, at one time.
type Point struct {
	Time     time.Time `json:"time"`
	Min      int64     `json:"min"`
	Max      int64     `json:"max"`
	Position *int64    `json:"position,omitempty"` // absent while the group had none
}

// ResetRequest moves a group. It has exactly one of to, shift, to_group and as_of.
type ResetRequest struct {
	Topic   string `json:"topic,omitempty"`    // required, except to release a group on all its topics
	Broker  string `json:"broker,omitempty"`   // all if absent; with queue, the one that is asked
	Queue   *int   `json:"queue,omitempty"`    // all if absent
	To      string `json:"to,omitempty"`       // earliest, latest, an offset, a time or, before a start, anchor
	Shift   *int64 `json:"shift,omitempty"`    // messages forward, or backward if negative
	ToGroup string `json:"to_group,omitempty"` // where that group stands
	AsOf    string `json:"as_of,omitempty"`    // a time: where this group stood then
	Zone    string `json:"zone,omitempty"`     // of a time that names none, such as Europe/Paris or +08:00; else the broker's
	Expect  *int64 `json:"expect,omitempty"`   // fail unless the group is at this offset on each queue
	Waiting bool   `json:"waiting,omitempty"`  // release: move only the queues that wait for an operator
	New     bool   `json:"new,omitempty"`      // allow a group that has not subscribed to the topic
	Note    string `json:"note,omitempty"`     // is added to the recorded reason
	Execute bool   `json:"execute,omitempty"`
}

// Confirm is the request of an action that has no options.
type Confirm struct {
	Execute bool `json:"execute,omitempty"`
}

// Plan is what a reset, an undo or a deletion of offsets would do, or did.
type Plan struct {
	Group     string      `json:"group"`
	Target    string      `json:"target"` // in words, with any time in full
	Moves     []Move      `json:"moves"`
	Replayed  int64       `json:"replayed"`
	Skipped   int64       `json:"skipped"`
	Notes     []string    `json:"notes,omitempty"`
	Executed  bool        `json:"executed"`
	Operation string      `json:"operation,omitempty"` // once executed, if anything moved: the id to undo
	Unreached []Unreached `json:"unreached,omitempty"`
}

// Move is a plan's effect on one queue.
type Move struct {
	Broker   string `json:"broker,omitempty"` // in a cluster
	Topic    string `json:"topic"`
	Queue    int    `json:"queue"`
	Min      int64  `json:"min"`
	Max      int64  `json:"max"`
	From     *int64 `json:"from,omitempty"` // absent if the group has no position
	To       *int64 `json:"to,omitempty"`   // absent if the position is deleted
	Replayed int64  `json:"replayed"`
	Skipped  int64  `json:"skipped"`
	Note     string `json:"note,omitempty"`
}
