package adminapi

// Replication is the state of the nodes that make up one broker, as one of them knows it.
type Replication struct {
	Node    string        `json:"node"`   // the one that answers
	ID      string        `json:"id"`     // of the replica set; empty until it has joined
	Leader  string        `json:"leader"` // empty if none
	Term    uint64        `json:"term"`
	Problem string        `json:"problem,omitempty"` // why clients cannot be served now
	Nodes   []ReplicaNode `json:"nodes"`

	FormatLevel int `json:"format_level,omitempty"` // of the stored data; it rises once every node reads a newer one
}

// LeaderChanging is the Problem between one leader's stop and the next one's start.
const LeaderChanging = "the leader is changing; try again"

// Outage is the finding about a replicated broker that cannot serve clients.
func Outage(why string) Finding {
	return Finding{
		Check: "replication", Severity: Critical, Problem: "clients cannot be served: " + why,
		Cure: "bring a majority of the nodes back; if they are lost for good, see: broker cluster recover --help",
	}
}

// The values of ReplicaNode.Role. A slot is vacant until an empty node of its name
// is started, which is a learner while it copies, and then votes.
const (
	RoleLeader   = "leader"
	RoleFollower = "follower"
	RoleLearner  = "learner"
	RoleVacant   = "vacant"
)

// ReplicaNode is one slot of a replica set.
type ReplicaNode struct {
	Name        string            `json:"name"`
	Address     string            `json:"address"` // at which the other nodes reach it
	Role        string            `json:"role"`
	Reachable   bool              `json:"reachable"`
	Version     string            `json:"version"`
	Advertise   string            `json:"advertise"`     // the address that it gives clients
	Position    int64             `json:"applied_bytes"` // of the log
	BehindBytes int64             `json:"behind_bytes"`
	Snapshot    *SnapshotProgress `json:"snapshot,omitempty"`
	Problem     string            `json:"problem,omitempty"`
	Damaged     bool              `json:"damaged,omitempty"` // it has met damage in its data, and has not been made good yet

	NewestFormatLevel int `json:"newest_format_level,omitempty"` // that it reads, if it is reachable
}

// Votes reports whether the node counts towards a majority.
func (n ReplicaNode) Votes() bool { return n.Role == RoleLeader || n.Role == RoleFollower }

// SnapshotProgress is how far a node has copied the leader's data.
type SnapshotProgress struct {
	Done  int64 `json:"done_bytes"`
	Total int64 `json:"size_bytes"`
}

// SeatRequest adds or replaces a node. To replace one at its old address, leave Address empty.
type SeatRequest struct {
	Address string `json:"address,omitempty"`
}

// HandOverRequest names the next leader. Without a name, the best follower is chosen.
type HandOverRequest struct {
	To string `json:"to,omitempty"`
}
