package groups

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tidemarkmq/tidemark/core/internal/consuming/position"
	"github.com/tidemarkmq/tidemark/internal/decision"
)

// The retry topic has a lane for each lane of the others. It is counted by itself, or a limit that
// is stated for one topic would hold for all together, and the text of each filter would count twice.

func laneText(k position.Key) int { return len(k.Tag) + len(k.SQL) + textOverhead }

// laneText measures the lanes of the retry topic, or those of all the others.
func (g *Group) laneText(retry bool) (bytes int) {
	for _, t := range g.topics {
		for i := 0; t.Retry() == retry && i < len(t.Lanes()); i++ {
			bytes += laneText(t.Lanes()[i].Key)
		}
	}
	return bytes
}

// roomForTopic says why the group cannot have positions on a topic, if it cannot.
func (g *Group) roomForTopic(name string) error {
	if g.topics[name] != nil {
		return nil
	}
	return g.withRoom(func() error { return g.roomForTopics(name) })
}

func (g *Group) roomForTopics(names ...string) error {
	count := len(g.topics)
	for name := range g.broadcast {
		if g.topics[name] == nil {
			count++
		}
	}
	had := count
	for _, name := range names {
		if _, known := g.broadcast[name]; !known && g.topics[name] == nil {
			count++
		}
	}
	if count > max(had, MaxTopics) {
		return fmt.Errorf("%w: group %s would have %d topics, and the limit is %d", ErrLimit, g.name, count, MaxTopics)
	}
	return nil
}

// roomForLanes says why the group cannot keep positions for w as well, if it cannot.
func (g *Group) roomForLanes(w *Subscriptions) error { return g.roomForFilters(w, nil) }

// roomForFilters is roomForLanes, where w may take the place of a member's subscriptions.
func (g *Group) roomForFilters(w *Subscriptions, changing *conn) error {
	sizes := map[string]int{w.key: w.size}
	for _, c := range g.conns {
		if c.clustering() && c != changing {
			sizes[c.subs.key] = c.subs.size
		}
	}
	lanes, retryLanes, subscriptions := g.laneText(false), g.laneText(true), 0
	for _, size := range sizes {
		subscriptions += size
	}
	for _, name := range w.topics {
		wanted, have, text := g.keysOf(w, name), 0, &lanes
		if t := g.topics[name]; t != nil {
			wanted, have = t.Missing(wanted), len(t.Lanes())
		}
		if name == g.retryTopic() {
			text = &retryLanes
		} else if have+len(wanted) > maxLanes {
			return fmt.Errorf("%w: group %s would keep positions for %d tags and filters of %s, and the limit is %d",
				ErrLimit, g.name, have+len(wanted), name, maxLanes)
		}
		for _, k := range wanted {
			*text += laneText(k)
		}
	}
	if max(lanes, retryLanes, subscriptions) > maxText {
		return fmt.Errorf("%w: the subscriptions of group %s would take more than %d MiB", ErrLimit, g.name, maxText>>20)
	}
	return nil
}

// withRoom gives the error of fits. Before it gives one, the group gives up what it has no use for and retention would never take.
func (g *Group) withRoom(fits func() error) error {
	err := fits()
	for err != nil && (g.dropRetryLanes() || g.dropBroadcastTopics() || g.dropMissingTopics()) {
		g.arrange()
		err = fits()
	}
	return err
}

// dropRetryLanes drops those with nothing unread that have outlived the lane whose retries they took. That one's end is on record.
func (g *Group) dropRetryLanes() bool {
	retries := g.topics[g.retryTopic()]
	if retries == nil {
		return false
	}
	kept, asked := map[position.Key]bool{}, g.asked(retries)
	for name, t := range g.topics {
		for _, l := range t.Lanes() {
			kept[position.Key{Source: name, Tag: l.Tag, SQL: l.SQL}] = true
		}
	}
	return retries.DropSpent(func(l *position.Lane) bool { return l.Source != "" && !kept[l.Key] && !asked.Has(l) })
}

// dropBroadcastTopics drops those that no member has. The group keeps no position on them.
func (g *Group) dropBroadcastTopics() bool {
	before, members := len(g.broadcast), g.connsWhere(func(c *conn) bool { return c.subs != nil && c.broadcast })
	maps.DeleteFunc(g.broadcast, func(name string, _ bool) bool {
		return !slices.ContainsFunc(members, func(c *conn) bool { return c.subs.filters[name] != nil })
	})
	if len(g.broadcast) < before {
		g.saveGroup()
	}
	return len(g.broadcast) < before
}

// droppedAtOnce keeps the decisions about missing topics in step with the room that is asked for.
const droppedAtOnce = 64

// dropMissingTopics drops some of those that do not exist, and that no member has subscribed to of late.
func (g *Group) dropMissingTopics() bool {
	dropped := 0
	for _, t := range g.sortedTopics() {
		if _, queues := g.world.Topic(t.Name()); queues > 0 || t.Retry() || t.Anchor() == nil || g.subscribesTo(t) {
			continue
		}
		g.catchUp(t)
		t.Delete(decision.Decision{
			Kind: decision.Expire, Policy: decision.ByCore, Result: decision.Deleted,
			Reason: "the topic was deleted, no member subscribes to it, and the group has reached a limit; its position is dropped",
		}, true)
		g.dropTopic(t)
		if dropped++; dropped == droppedAtOnce {
			break
		}
	}
	return dropped > 0
}

func (g *Group) subscribesTo(t *topic) bool {
	if slices.ContainsFunc(g.teams, func(tm *team) bool { return tm.subs.filters[t.Name()] != nil }) {
		return true
	}
	asked := g.asked(t)
	return slices.ContainsFunc(t.Lanes(), func(l *position.Lane) bool { return asked.Has(l) || !l.Loose && !l.Implicit && !t.Stale(l) })
}
