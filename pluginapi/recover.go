package pluginapi

import "time"

// RecoverFacts asks what to do about a pull from outside a queue, or a commit
// that is backward or outside the queue.
type RecoverFacts struct {
	Now     time.Time `json:"now"`
	Group   string    `json:"group"`
	Topic   string    `json:"topic"`
	Queue   int       `json:"queue"`
	Client  Client    `json:"client"`
	Request Request   `json:"request"`
	Offset  int64     `json:"offset"` // what the client pulled at, or committed
	// Holds is true if this connection has pulled the queue and has not unregistered.
	Holds bool `json:"holds"`
	// Stored is the group's position. There always is one: a start is decided
	// first. It is below Min if retention has only just passed it.
	Stored int64 `json:"stored"`
	// Served is where this connection's last pull ended, if it has pulled the queue.
	Served *int64 `json:"served,omitempty"`
	Min    int64  `json:"min"`
	Max    int64  `json:"max"`
}

// Request is what the client did.
type Request string

// The requests that can need recovery.
const (
	PullRequest   Request = "pull"
	CommitRequest Request = "commit"
)

// RecoveryKind is the form that a Recovery takes. The empty kind is an error.
type RecoveryKind string

// The forms of Recovery.
const (
	ResumePull   RecoveryKind = "resume" // the only answer to a pull
	KeepCommit   RecoveryKind = "keep"   // one outside the queue is stored as its nearest end
	IgnoreCommit RecoveryKind = "ignore"
)

// Recovery is the answer to RecoverFacts.
type Recovery struct {
	Kind    RecoveryKind `json:"kind"`
	Offset  int64        `json:"offset"`            // where a pull goes on: from Min to Max, both included
	Reason  string       `json:"reason"`            // required; in plain words, for an operator
	Warning string       `json:"warning,omitempty"` // what this choice may cost
}
