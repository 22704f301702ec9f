package node

import (
	"context"

	"github.com/tidemarkmq/tidemark/core/internal/frontend/remoting/transport"
	"github.com/tidemarkmq/tidemark/core/internal/operator/metrics"
)

func (b *broker) startMetrics(context.Context) (err error) {
	b.metrics, err = metrics.Start(metrics.Sources{
		Config: b.config, Logger: b.logger, Telemetry: b.telemetry, Store: b.store, Syncs: b.syncs, Topics: b.Topics, Rules: b.rules, Settings: b.GroupConfigs,
		Traffic: b.Traffic, CodeNames: transport.Names, Producers: b.ProducerConns, Transactions: b.Transactions,
		Consumers: b.Consumers, Journal: b.journal, Policies: b.policies, Shadow: b.shadow, Doctor: b.newDoctor(), Replication: b.replication(),
	})
	if err == nil {
		b.onStop(b.metrics.Close)
	}
	return err
}
