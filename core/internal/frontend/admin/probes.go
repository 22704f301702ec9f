package admin

import (
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/tidemarkmq/tidemark/internal/adminapi"
)

const starting = "the broker is starting"

// Probes stands first on the admin port. It answers /livez and /readyz to anybody, from before the data
// is opened, so that a long recovery is not taken for a dead process. Other requests wait for Open.
type Probes struct {
	opened  chan struct{}
	next    http.Handler
	unready func() string
}

// NewProbes returns those of a process that is starting.
func NewProbes() *Probes { return &Probes{opened: make(chan struct{})} }

// Open ends the start. From then on next serves, and /readyz fails while unready gives a reason.
func (p *Probes) Open(next http.Handler, unready func() string) {
	p.next, p.unready = next, unready
	close(p.opened)
}

func (p *Probes) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/livez":
		answerProbe(w, "")
	case "/readyz":
		select {
		case <-p.opened:
			answerProbe(w, p.unready())
		default:
			answerProbe(w, starting)
		}
	default:
		select {
		case <-p.opened:
			p.next.ServeHTTP(w, r)
		case <-r.Context().Done():
			unavailable(w, starting)
		}
	}
}

func answerProbe(w http.ResponseWriter, problem string) {
	if problem != "" {
		http.Error(w, problem, http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// Readiness judges a node of a replica set. It is ready when clients can be served through it, and the set could count on it if another
// node stopped. A disk that is nearly full does not count against it, as consumers must still get through.
type Readiness struct {
	Status func() adminapi.Replication

	mu       sync.Mutex
	goal     *int64 // how far the furthest node was at the last call
	caughtUp bool   // since it last lost touch
}

// Unready says why the node is not ready, or nothing. Under load a follower is
// always a little behind, so it need only have what the others had at the call before.
func (r *Readiness) Unready() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	status := r.Status()
	at := slices.IndexFunc(status.Nodes, func(n adminapi.ReplicaNode) bool { return n.Name == status.Node })
	problem := status.Problem
	if problem == "" && (at < 0 || !status.Nodes[at].Reachable || !status.Nodes[at].Votes() || status.Nodes[at].Snapshot != nil) {
		problem = fmt.Sprintf("node %s has yet to copy the data", status.Node)
	}
	if problem != "" {
		r.goal, r.caughtUp = nil, false
		return problem
	}
	self := status.Nodes[at]
	r.caughtUp = r.caughtUp || self.BehindBytes == 0 || r.goal != nil && self.Position >= *r.goal
	if r.goal = new(self.Position + self.BehindBytes); !r.caughtUp {
		return fmt.Sprintf("node %s is catching up", status.Node)
	}
	return ""
}
