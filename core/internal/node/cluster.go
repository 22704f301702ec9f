package node

import (
	"context"

	"github.com/tidemarkmq/tidemark/core/internal/admin"
	"github.com/tidemarkmq/tidemark/core/internal/cluster"
	"github.com/tidemarkmq/tidemark/core/internal/fanout"
	"github.com/tidemarkmq/tidemark/core/internal/routes"
	"github.com/tidemarkmq/tidemark/internal/client"
)

// openCluster comes before clients are served, so that no send is accepted until the other brokers' groups are anchored.
func (n *Node) openCluster(ctx context.Context) (err error) {
	cfg := n.config.Cluster
	peer, err := n.peerAccess()
	if err != nil {
		return err
	}
	n.routes = routes.New(routes.Broker{Cluster: cfg.Name, Name: cfg.BrokerName, Address: n.Addresses.Advertised}, n.topics)
	n.cluster, err = cluster.Open(ctx, cluster.Options{
		NameServers: cfg.NameServers, OwnNameServer: n.Addresses.NameServer, Memory: n.config.Storage.Retention, Dial: client.Options{Access: peer},
		Routes: n.routes, Store: n.store, Topics: n.topics, Settings: n.settings, Consumers: n.consumers, Logger: n.logger,
	})
	if err == nil {
		n.onStop(n.cluster.Close)
	}
	return err
}

// spread has api's requests about groups cover the whole cluster.
func (n *Node) spread(api *admin.API) *admin.API {
	api.Cluster = &fanout.Service{
		Broker: n.config.Cluster.BrokerName, Peers: n.cluster, Store: n.store, Journal: n.journal,
		Reports: api.Reports, Resets: api.Resets, Classify: admin.Classify,
	}
	n.cluster.ServeAdmin(api.Cluster.Serve)
	return api
}

// joinCluster comes after, so that a stopping broker leaves the routes before it stops serving.
func (n *Node) joinCluster(ctx context.Context) error {
	n.run(n.cluster.Run)
	return n.cluster.Joined(ctx)
}
