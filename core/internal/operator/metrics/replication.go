package metrics

import (
	"net/http"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tidemarkmq/tidemark/core/internal/base/histogram"
	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/config"
)

// Follower is the handler of /metrics on a node that does not lead. It has only the
// metrics of replication, of syncs and of the process, and nothing to close.
func Follower(cfg *config.Config, syncs *histogram.Histogram, status func() adminapi.Replication) (http.Handler, error) {
	return Sources{Config: cfg, Syncs: syncs, Replication: status}.newHandler()
}

func (r *reading) replication() {
	status := r.Replication()
	node := attribute.String("node", status.Node)
	self := r.with(node)
	self.set(isLeader, oneIf(status.Leader == status.Node))
	self.set(hasLeader, oneIf(status.Leader != ""))
	self.set(term, int64(status.Term))
	for _, n := range status.Nodes {
		s := r.with(node, attribute.String("peer", n.Name))
		s.set(peerReachable, oneIf(n.Reachable))
		s.set(peerVoter, oneIf(n.Votes()))
		s.set(peerDamaged, oneIf(n.Damaged))
		s.set(peerBehind, n.BehindBytes)
		if n.Snapshot != nil {
			s.set(snapshotDone, n.Snapshot.Done)
			s.set(snapshotSize, n.Snapshot.Total)
		}
	}
}
