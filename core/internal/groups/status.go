package groups

import (
	"slices"
	"time"

	"github.com/tidemarkmq/tidemark/pluginapi"
)

// Status is a copy of where a group stands, for people.
type Status struct {
	Name      string
	Members   []Member
	Conflicts []pluginapi.Conflict
	Topics    []TopicStatus // by name
	// Subscriptions are those of all the teams, or of the last one if the group is stopped.
	Subscriptions []pluginapi.Subscription
}

// Member is a connection that has sent a heartbeat.
type Member struct {
	Conn          ConnID
	Addr          string
	Client        pluginapi.Client
	Broadcast     bool
	Subscriptions []pluginapi.Subscription
	Team          int      // counted from 1; 0 if it has none
	Standby       []string // topics on which its team is given nothing
	Refused       string   // why it has no team; empty if it only waits for a plan
}

// TopicStatus is where a group stands on one topic.
type TopicStatus struct {
	Name    string
	Anchor  time.Time     // when the group first subscribed
	Dormant bool          // no member wants it, or none did when the group last ran
	Queues  []QueueStatus // every queue that the topic has now; none if it does not exist
}

// QueueStatus is where a group stands on one queue.
type QueueStatus struct {
	ID       int
	Min, Max int64
	Started  bool             // if not, Offset and Pulled are where the queue ended at the anchor
	Waiting  bool             // the policy wants an operator to give the start
	Offset   int64            // committed
	Pulled   int64            // served since the broker started; at least Offset
	Lanes    map[string]int64 // the offset of each tag or filter, if they differ
	ByLane   []LaneStatus     // every lane of a started queue
	MovedAt  time.Time        // when Offset last changed
	ServedAt time.Time        // when the message then at Offset was last served
	Fenced   bool             // a move is still protected against old commits
}

// LaneStatus is where one tag or filter stands on a queue.
type LaneStatus struct {
	Name             string // as decisions name it
	Source, Tag, SQL string
	Offset           int64
	Dormant          bool // nobody wants it
}

// Kept is Offset, or Min if retention has passed the group since its last commit.
func (q QueueStatus) Kept() int64 { return max(q.Offset, q.Min) }

// Lag counts the kept messages that the group has not committed.
func (q QueueStatus) Lag() int64 { return max(q.Max-q.Kept(), 0) }

// Status describes the group.
func (g *Group) Status() Status {
	s := Status{Name: g.name}
	if g.merging.plan != nil {
		s.Conflicts = g.merging.plan.Conflicts
	}
	for _, t := range g.teams {
		s.Subscriptions = append(s.Subscriptions, t.wants.subscriptions()...)
	}
	for _, c := range g.connsWhere(func(c *conn) bool { return c.wants != nil }) {
		m := Member{
			Conn: c.id, Addr: c.addr, Client: c.client, Broadcast: c.broadcast,
			Subscriptions: c.wants.subscriptions(), Team: slices.Index(g.teams, c.team) + 1, Refused: c.refused,
		}
		if c.team != nil {
			for _, name := range c.team.wants.topics {
				if r := c.team.readings[name]; r != nil && r.standby && !g.topics[name].retry {
					m.Standby = append(m.Standby, name)
				}
			}
		}
		s.Members = append(s.Members, m)
	}
	for _, t := range g.sortedTopics() {
		if t.anchor != nil {
			s.Topics = append(s.Topics, g.topicStatus(t))
		}
	}
	return s
}

func (g *Group) topicStatus(t *topic) TopicStatus {
	topicID, count := g.world.Topic(t.name)
	s := TopicStatus{Name: t.name, Anchor: t.anchor.Time, Queues: make([]QueueStatus, count)}
	s.Dormant = g.dormant(t)
	for id := range count {
		qs := QueueStatus{ID: id}
		qs.Min, qs.Max = g.world.Queue(t.name, id).Range()
		q := g.find(t.name, id)
		if q == nil || !q.decided() {
			if topicID == t.anchor.TopicID && id < len(t.anchor.Ends) {
				qs.Offset = t.anchor.Ends[id]
			}
			qs.Offset = max(qs.Offset, qs.Min)
			qs.Pulled, qs.Waiting = qs.Offset, q != nil && q.undecided.waiting
		} else {
			qs.Started, qs.Offset, qs.Lanes, qs.MovedAt, qs.Fenced = true, q.position(), q.laneOffsets(), q.movedAt, q.fence != nil
			qs.Pulled, qs.ServedAt = qs.Max, q.servedAt
			for i, l := range t.lanes {
				qs.ByLane = append(qs.ByLane, LaneStatus{l.String(), l.Source, l.Tag, l.SQL, q.offsets[i], !l.Live || s.Dormant})
				if l.Live {
					qs.Pulled = min(qs.Pulled, max(q.served[i], q.offsets[i]))
				}
			}
		}
		s.Queues[id] = qs
	}
	return s
}

// Uses reports whether the group has an anchor on a topic, or a member that subscribes to it.
func (g *Group) Uses(topic string) bool {
	if t := g.topics[topic]; t != nil && t.anchor != nil {
		return true
	}
	for _, c := range g.conns {
		if c.wants != nil && c.wants.filters[topic] != nil {
			return true
		}
	}
	return false
}

// Position gives the group's offset on a queue, and changes nothing.
func (g *Group) Position(topic string, id int) (offset int64, ok bool) {
	if q := g.find(topic, id); q != nil && q.decided() {
		return q.position(), true
	}
	return 0, false
}
