package groups

import (
	"slices"
	"time"
)

// Clients share out queues among themselves, and tell the broker nothing of it. So a starved
// member is found from the other end: by a queue that its team wants, and that nobody is served.

// LongestHold is the most that a pull waits for its answer.
const LongestHold = time.Minute

// activity is until when a connection was pulling a queue. While a pull is held, that is in the future.
type activity struct {
	pulling time.Time
	served  time.Time // counts only the pulls that were given whatever there was for them
}

func (a *activity) begin(now time.Time, served bool) {
	a.answer(now, served)
	if a.pulling = now.Add(LongestHold); served {
		a.served = a.pulling
	}
}

func (a *activity) answer(now time.Time, served bool) {
	if a.pulling = now; served || a.served.After(now) {
		a.served = now
	}
}

// Layout is how clients see a topic's queues.
type Layout struct {
	Readable int // how many they are told of on this broker
	// Total counts those of all brokers, and Before those that clients sort ahead of this one's. Total is 0 if that is not known.
	Before, Total int
}

// Unserved is a queue that running members want, and that none of them is being served.
type Unserved struct {
	QueueRef
	Offset int64     // where they would go on; unknown for a broadcasting member that has not pulled
	Since  time.Time // when one was last served, or else when they could first have been
	// Holders are the members that may hold it: one if that is known, and none if it seems to have been dealt to nobody.
	Holders   []ConnID
	Pops      bool // they receive it by POP, so any of them could be served it; ByPull is then true too
	ByPull    bool // they pull when they like, so it is no fault while there is nothing to read
	Pulling   bool // the holder does pull it
	Unstarted bool // the holder has asked for it, and it has no start
	Waiting   bool // for an operator
}

// Unserved lists the queues that have not been served for as long as grace. It changes nothing.
func (g *Group) Unserved(grace time.Duration, layoutOf func(topic string) Layout) (list []Unserved) {
	cutoff, layouts := g.world.Now().Add(-grace), map[string]Layout{}
	readers := g.readersByTeam()
	for _, tm := range g.teams {
		for _, name := range tm.subs.topics {
			if r := tm.assignments[name]; r != nil && !r.standby && len(tm.members) > 0 {
				if _, known := layouts[name]; !known {
					layouts[name] = layoutOf(name)
				}
				list = append(list, g.unservedOf(r, g.topics[name], layouts[name], readers, cutoff)...)
			}
		}
	}
	list = append(list, g.unservedBroadcast(cutoff, layoutOf)...)
	return slices.DeleteFunc(list, func(u Unserved) bool { return u.Since.After(cutoff) })
}

// teamReaders has the readers of each queue that are a team's, or last read with it. It is nil if there is only one team.
type teamReaders map[teamQueue][]*queueReader

type teamQueue struct {
	team  *team
	queue *queue
}

func (g *Group) readersByTeam() teamReaders {
	if len(g.teams) < 2 {
		return nil
	}
	all := teamReaders{}
	for _, t := range g.topics {
		for qr := range t.readers {
			for _, tm := range slices.Compact([]*team{qr.conn.team, qr.assignment.team}) {
				all[teamQueue{tm, qr.queue}] = append(all[teamQueue{tm, qr.queue}], qr)
			}
		}
	}
	return all
}

func (g *Group) unservedOf(r *assignment, t *topic, layout Layout, readers teamReaders, cutoff time.Time) (list []Unserved) {
	ids, byDefault, busy := r.team.listFor(nil), layout.Total > 0, map[*conn]bool{}
	if ids == nil || t.pops(&r.Reader) {
		return g.unreceived(r, t, layout, readers, cutoff)
	}
	for id := range layout.Readable {
		u, reader := g.lastServed(r, t, id, readers, cutoff)
		if u.Since.Before(cutoff) {
			list = append(list, u)
		} else if reader != nil && reader.team == r.team {
			busy[reader] = true
			byDefault = byDefault && reader.client.ID == dealtTo(ids, layout, id)
		}
	}
	if list == nil {
		return nil
	}
	members := r.team.pulling()
	for i := range list {
		u := &list[i]
		// It cannot have been held for longer than the oldest of those that may hold it has been a member.
		var joined time.Time
		for _, c := range members {
			switch {
			case u.Pulling && c.id != u.Holders[0]:
			case !u.Pulling && byDefault && c.client.ID != dealtTo(ids, layout, u.Queue):
			case !u.Pulling && !byDefault && busy[c]:
			default:
				if !u.Pulling {
					u.Holders = append(u.Holders, c.id)
				}
				if joined.IsZero() || c.placed.Before(joined) {
					joined = c.placed
				}
			}
		}
		if joined.IsZero() {
			joined = members[len(members)-1].placed
		}
		u.Since, u.ByPull = later(u.Since, joined), members[0].seeks()
	}
	return list
}

// unreceived is unservedOf for a team that receives. Offset is that of the first message that it could be given.
func (g *Group) unreceived(r *assignment, t *topic, layout Layout, readers teamReaders, cutoff time.Time) (list []Unserved) {
	var holders []ConnID
	var since time.Time
	members := r.team.sorted()
	for _, c := range members {
		holders = append(holders, c.id)
		for name, rc := range c.receivers {
			if name == t.Name() || t.Retry() && c.pops {
				since = later(since, rc.served)
			}
		}
	}
	for id := range layout.Readable {
		u, _ := g.lastServed(r, t, id, readers, cutoff)
		u.Since, u.Holders, u.Pops, u.ByPull, u.Pulling = later(since, members[0].placed), holders, true, true, false
		if q := t.Find(id); q == nil || !q.Started() {
			if u.Unstarted = q != nil && since.After(cutoff); u.Unstarted {
				u.Since, u.Pulling = members[0].placed, true
			}
		} else if leases := t.pop.Find(id); leases != nil && t.pops(&r.Reader) {
			if due, ok := leases.Due(&r.Reader); !ok || due.After(cutoff) {
				u.Offset = leases.Next(&r.Reader)
			}
		}
		list = append(list, u)
	}
	return list
}

// lastServed describes a queue as r's team has had it, and gives the connection that was last served it.
func (g *Group) lastServed(r *assignment, t *topic, id int, readers teamReaders, cutoff time.Time) (u Unserved, reader *conn) {
	u.QueueRef = QueueRef{t.Name(), id}
	q := g.find(t.Name(), id)
	if q != nil && q.Started() {
		u.Offset = q.From(&r.Reader)
	} else {
		topicID, _ := g.world.Topic(t.Name())
		u.Offset = t.Anchor().Facts(topicID, id, g.world.Queue(t.Name(), id)).Anchor
		u.Waiting = q != nil && q.Open().Waiting
	}
	orderly, candidates := g.orderly(r.team), readers[teamQueue{r.team, q}]
	if q != nil && (orderly || readers == nil) {
		candidates = q.readers
	}
	for _, qr := range candidates {
		c := qr.conn
		takesTurns := orderly && c.orderly && !t.Retry() && mayOverlap(r.filter, qr.assignment.filter)
		if c.team != r.team && qr.assignment != r && !takesTurns {
			continue
		}
		served := qr.activity.served
		if q.Started() && qr.holds() && !qr.stale && qr.position() < qr.given {
			served = later(served, g.world.Now()) // a client pulls no more while its hands are full
		}
		if served.After(u.Since) {
			u.Since, reader = served, c
		}
		if c.team == r.team && qr.activity.pulling.After(cutoff) {
			u.Pulling, u.Holders = true, []ConnID{c.id}
		}
		u.Unstarted = u.Unstarted || c.team == r.team && !q.Started() && (qr.asked || u.Pulling) && !qr.keepsOwnOffsets()
	}
	if u.Since.Before(cutoff) {
		u.Since, reader = later(u.Since, g.handedOverAt), nil
		if q != nil && q.Started() {
			u.Since = later(u.Since, q.MovedAt())
		}
	}
	return u, reader
}

// InBlocks is how every stock client shares out queues by default: in the order of their ids each member takes
// an equal run, and the first few take one more. It gives a member even for a queue beyond the count.
func InBlocks(queue, queues, members int) (member int) {
	each, longer := queues/members, queues%members
	if inLonger := longer * (each + 1); queue >= inLonger {
		return min(longer+(queue-inLonger)/max(each, 1), members-1)
	}
	return queue / (each + 1)
}

// dealtTo gives the client that holds a queue by default.
func dealtTo(ids []string, layout Layout, id int) string {
	return ids[InBlocks(layout.Before+id, layout.Total, len(ids))]
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
