package migrate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemarkmq/tidemark/internal/message"
	"github.com/tidemarkmq/tidemark/internal/pause"
	"github.com/tidemarkmq/tidemark/internal/remoteadmin"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

// The kinds of Blocker.
const (
	Writable     = "writable"
	Writes       = "writes"
	Lag          = "lag"
	Held         = "held"
	Delays       = "delays"
	Timers       = "timers"
	Transactions = "transactions"
)

// Blocker is one reason why a broker is still needed.
type Blocker struct {
	Kind   string `json:"kind"`
	Detail string `json:"detail"`
}

// Verdict says whether an Apache broker can be switched off: it can if it has no blockers.
type Verdict struct {
	Broker   string    `json:"broker"`
	Blockers []Blocker `json:"blockers"`
	Notes    []string  `json:"notes,omitempty"` // what stays behind, or cannot be seen

	written map[string]int64 // by topic
}

func (v *Verdict) block(kind, format string, args ...any) {
	v.Blockers = append(v.Blockers, Blocker{kind, fmt.Sprintf(format, args...)})
}

// Status examines each Apache broker. One that seems idle is examined again after
// Wait, and passes only if nothing was written to it in between.
func Status(ctx context.Context, t *remoteadmin.Tidemark, c *remoteadmin.Cluster, o Options) ([]Verdict, error) {
	groups, err := t.Groups(ctx)
	if err != nil {
		return nil, err
	}
	verdicts := make([]Verdict, len(c.Brokers))
	var idle []int
	for i, b := range c.Brokers {
		if verdicts[i], err = examine(ctx, b, groups, o); err != nil {
			return nil, err
		}
		if len(verdicts[i].Blockers) == 0 {
			idle = append(idle, i)
		}
	}
	if len(idle) == 0 {
		return verdicts, nil
	}
	o.Progress(fmt.Sprintf("Watching for writes for %s.", o.Wait))
	if !pause.For(ctx, o.Wait) {
		return nil, context.Cause(ctx)
	}
	for _, i := range idle {
		before, v := verdicts[i].written, &verdicts[i]
		if *v, err = examine(ctx, c.Brokers[i], groups, o); err != nil {
			return nil, err
		}
		for _, topic := range slices.Sorted(maps.Keys(v.written)) {
			if n := v.written[topic] - before[topic]; n != 0 {
				v.block(Writes, "topic %s got %d more in the last %s", topic, n, o.Wait)
			}
		}
	}
	return verdicts, nil
}

// examine follows the way that messages take, from waiting to unread, so that none slips between two looks.
func examine(ctx context.Context, b *remoteadmin.Broker, noted map[string]remoteadmin.Group, o Options) (Verdict, error) {
	v := Verdict{Broker: b.Name, Blockers: []Blocker{}, written: map[string]int64{}}
	if err := v.findWaiting(ctx, b); err != nil {
		return v, err
	}
	topics, err := b.Topics(ctx)
	if err != nil {
		return v, err
	}
	own, broadcast := remoteadmin.OwnTopics(topics, b.Name, b.Cluster), map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(topics)) {
		if own[name] && name != givenUpTopic {
			continue
		}
		extents, err := b.Extents(ctx, name)
		if err != nil {
			return v, err
		}
		var kept int64
		for _, e := range extents {
			kept += e.Max - e.Min
			v.written[name] += e.Max
		}
		if kept > 0 && (name == givenUpTopic || strings.HasPrefix(name, message.DeadLetterPrefix)) {
			v.Notes = append(v.Notes, fmt.Sprintf("What is in %s stays behind: %d.", name, kept))
		}
		if !own[name] && !remoteadmin.OfGroup(name) && topics[name].Writable() {
			v.block(Writable, "topic %s has not been migrated", name)
		}
		if kept > 0 {
			if err := v.findLag(ctx, b, name, o.Ignore, broadcast); err != nil {
				return v, err
			}
		}
	}
	for _, group := range slices.Sorted(maps.Keys(broadcast)) {
		if broadcast[group] {
			v.Notes = append(v.Notes, fmt.Sprintf("Group %s broadcasts, so only its clients know whether they have read everything.", group))
		}
	}
	for _, group := range slices.Sorted(maps.Keys(noted)) {
		held := holds(noted[group])
		for _, topic := range slices.Sorted(maps.Keys(held)) {
			if _, has := topics[topic]; has {
				v.block(Held, "group %s is held on %s; run the move of %s again to finish it", group, held[topic], topic)
			}
		}
	}
	return v, nil
}

func (v *Verdict) findLag(ctx context.Context, b *remoteadmin.Broker, topic string, ignore []string, broadcast map[string]bool) error {
	readers, err := b.Readers(ctx, topic)
	if err != nil {
		return err
	}
	if owner, ok := strings.CutPrefix(topic, message.RetryPrefix); ok && len(readers) == 0 {
		readers = []string{owner} // it stopped before its first retry
	}
	for _, group := range readers {
		if _, known := broadcast[group]; !known {
			members, err := b.Members(ctx, group)
			if err != nil {
				return err
			}
			broadcast[group] = members.Broadcast()
		}
		if broadcast[group] || slices.Contains(ignore, group) {
			continue
		}
		if lag, err := b.Lag(ctx, group, topic); err != nil {
			return err
		} else if lag > 0 {
			v.block(Lag, "group %s has %d more to read in %s", group, lag, topic)
		}
	}
	return nil
}

// Where Apache keeps the messages that are in no user's topic yet.
const (
	scheduleTopic = "SCHEDULE_TOPIC_XXXX"
	halfTopic     = "RMQ_SYS_TRANS_HALF_TOPIC"
	halfGroup     = "CID_RMQ_SYS_TRANS"
	givenUpTopic  = "TRANS_CHECK_MAX_TIME_TOPIC"
)

func (v *Verdict) findWaiting(ctx context.Context, b *remoteadmin.Broker) error {
	var runtime struct{ Table map[string]string }
	if err := b.Get(ctx, remoting.GetBrokerRuntimeInfo, &runtime); err != nil {
		return err
	}
	levels, err := b.Extents(ctx, scheduleTopic)
	if err != nil {
		return err
	}
	delays, timers, err := waiting(runtime.Table, levels)
	if err != nil {
		return fmt.Errorf("broker %s: %w", b.Name, err)
	}
	if delays > 0 {
		v.block(Delays, "delayed messages and retries that are not due yet: %d", delays)
	}
	if timers > 0 {
		v.block(Timers, "timer messages that are not due yet: %d", timers)
	}
	open, err := b.Lag(ctx, halfGroup, halfTopic)
	if open > 0 {
		v.block(Transactions, "transactions that are open, or that its next check will find ended: %d", open)
	}
	return err
}

// waiting counts from the schedule's queues, since the statistics lack a level until it has delivered its first message.
func waiting(stats map[string]string, levels map[int]remoteadmin.Extent) (delays, timers int64, err error) {
	number := func(key string) int64 {
		text, _, _ := strings.Cut(stats[key], ",") // a level has "delivered,end"
		n, bad := strconv.ParseInt(text, 10, 64)
		if bad != nil && text != "" {
			err = fmt.Errorf("its statistic %s is %.40q, which is no number", key, stats[key])
		}
		return max(n, 0)
	}
	for id, e := range levels {
		delays += max(e.Max-max(e.Min, number(fmt.Sprint("scheduleMessageOffset_", id+1))), 0)
	}
	timers = number("timerCongestNum") + number("timerOffsetBehind")
	return delays, timers, err
}
