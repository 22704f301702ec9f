package groups

import (
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/consuming/position"
	"github.com/tidemarkmq/tidemark/pluginapi"
)

// Reader is what one broker tells another of a group's subscription to a topic.
type Reader struct {
	Group string `json:"group"`
	Topic string `json:"topic"`
	// Broadcast names the topic in place of Topic, if it is read by running broadcasting members. Earlier releases pass such a Reader over.
	Broadcast string    `json:"broadcast,omitempty"`
	Since     time.Time `json:"since,omitzero"` // its anchor's time, if known
	// Filters has one tag or SQL92 expression each, or neither for "*".
	Filters   []Filter             `json:"filters,omitempty"`
	EverMixed bool                 `json:"varied,omitempty"` // its members have differed
	Kind      pluginapi.ClientKind `json:"kind,omitempty"`
	From      pluginapi.From       `json:"from,omitempty"`
	// Claimed is true if only a consumer's own heartbeat says so. That counts once the consumer is admitted.
	Claimed bool `json:"-"`
}

// Filter names a lane.
type Filter struct {
	Tag string `json:"tag,omitempty"`
	SQL string `json:"sql,omitempty"`
}

// Readers describes the group's subscriptions to the topics that pass keep.
func (g *Group) Readers(keep func(topic string) bool) []Reader {
	var list []Reader
	for name := range g.broadcast {
		if keep(name) && g.connsWhere(func(c *conn) bool { return c.following[name] != nil }) != nil {
			list = append(list, Reader{Group: g.name, Broadcast: name})
		}
	}
	for name, t := range g.topics {
		if t.Anchor() == nil || t.Retry() || !keep(name) {
			continue
		}
		r := Reader{Group: g.name, Topic: name, Since: t.Anchor().Time, EverMixed: g.everMixed, Kind: g.client.Kind, From: g.client.From}
		for _, l := range t.Lanes() {
			// A dormant lane is a stopped team's, which misses nothing when it comes back.
			if !l.Implicit && !l.Unused() {
				r.Filters = append(r.Filters, Filter{l.Tag, l.SQL})
			}
		}
		list = append(list, r)
	}
	return list
}

// Adopt anchors a subscription that was made on another broker, unless it has an anchor here.
// ends is where each queue ended then: nil if the topic is newer, so that all of it is read.
// Either way its filters get lanes, so a team that finds this broker late loses nothing to one that was early.
func (g *Group) Adopt(r Reader, ends []int64, why string) error {
	if r.Broadcast != "" {
		if _, queues := g.world.Topic(r.Broadcast); queues == 0 {
			g.takenOn[r.Broadcast] = g.world.Now()
		}
		return nil
	}
	if g.holdClaim(r, why) {
		return nil
	}
	if err := g.roomForTopic(r.Topic); err != nil {
		return err
	}
	t := g.topics[r.Topic]
	if t != nil && t.Anchor() == nil && ends != nil {
		return nil // an operator deleted its offsets here
	}
	if t = g.topic(r.Topic); t.Anchor() == nil {
		a := &position.Anchor{Time: r.Since, Ends: ends, Why: why}
		if now := g.world.Now(); r.Since.IsZero() || r.Since.After(now) {
			a.Time = now
		}
		if ends != nil {
			a.TopicID, _ = g.world.Topic(r.Topic)
		}
		t.SetAnchor(a)
	}
	if r.EverMixed {
		g.markMixed()
	}
	if g.client.Kind == "" {
		g.client = pluginapi.Client{Kind: r.Kind, From: r.From}
	}
	if t.HasStarted() {
		return nil // it has been read here, so its lanes have a history of their own
	}
	var keys []position.Key
	for _, f := range r.Filters {
		keys = append(keys, position.Key{Tag: f.Tag, SQL: f.SQL})
	}
	if keys = t.Missing(keys); len(t.Lanes())+len(keys) > maxLanes {
		return ErrLimit
	}
	if len(keys) > 0 {
		t.Adopt(keys)
		g.arrange()
	}
	return nil
}
