package node

import (
	"context"

	"github.com/tidemarkmq/tidemark/core/internal/metrics"
)

func (n *Node) startMetrics(context.Context) (err error) {
	n.metrics, err = metrics.Start(metrics.Sources{
		Config: n.config, Logger: n.logger, Telemetry: n.telemetry, Store: n.store, Topics: n.topics, Settings: n.settings,
		Traffic: n.messaging.Traffic, Producers: n.messaging.Producers, Transactions: n.messaging.Transactions,
		Consumers: n.consumers, Journal: n.journal, Policies: n.policies,
	})
	if err == nil {
		n.onStop(n.metrics.Close)
	}
	return err
}
