package retention

import (
	"context"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/consuming/consume"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
)

// hold asks the groups' policies, and gives the lowest offset that groups hold in each queue, if they hold any.
func (k *Keeper) hold(ctx context.Context, v *verdict) map[*store.Queue]int64 {
	return k.Consumers.Hold(ctx, k.clock.now, v.retentions())
}

// held is hold by the answers that policies have given so far.
func (k *Keeper) held(c *retentionClock, v *verdict) map[*store.Queue]int64 {
	return k.Consumers.Held(c.now, v.retentions())
}

// wouldHold is hold for limits or policies that have had no round yet. It stores nothing. nil stands for the policies in force.
func (k *Keeper) wouldHold(policies consume.Policies) func(*retentionClock, *verdict) map[*store.Queue]int64 {
	return func(c *retentionClock, v *verdict) map[*store.Queue]int64 {
		return k.Consumers.WouldHold(context.Background(), policies, c.now, v.retentions())
	}
}

func (v *verdict) retentions() func(topic string) time.Duration {
	byName := make(map[string]time.Duration, len(v.topics))
	for i, t := range v.topics {
		byName[t.Name] = v.limits[i].Retention
	}
	return func(topic string) time.Duration { return byName[topic] }
}
