package groups

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/consuming/filter"
)

const (
	// lockLife is just over the 30 seconds for which Java trusts a lock. Clients renew theirs every 20.
	lockLife = 35 * time.Second
	// turnLength is how long a team keeps a queue while another waits for it.
	turnLength = time.Minute
	// lateUnlock is a little over the 20 seconds by which Java 4.x puts off an unlock.
	lateUnlock = 25 * time.Second
)

// lock is an orderly consumer's hold on a queue. No two clients hold one queue
// if they are in one team, or if one message can match the filters of both.
type lock struct {
	team, client string
	filter       *filter.Filter // nil if it is not known
	conn         ConnID
	since, until time.Time
	// claim marks no lock, but the place in line of a team that another keeps waiting. It is not stored.
	claim bool
	// ending is true if its owner is served nothing more, and loses it once it has committed all that it has.
	ending bool

	// A client that gives a queue up with messages in hand may unlock it only later, even if it has taken it up again meanwhile.
	fresh    bool      // its owner has not pulled yet
	retaken  time.Time // when its owner last began anew without having unlocked it
	unlocked bool      // an unlock has been passed over for that reason, since it was last renewed
}

// excludes reports whether two locks of a queue cannot be held at once. Retries have no order to keep between teams.
func (g *Group) excludes(ref QueueRef, a, b *lock) bool {
	return a.team == b.team || ref.Topic != g.retryTopic() && mayOverlap(a.filter, b.filter)
}

// Lock takes or renews, for an orderly consumer, those of queues that it may have.
func (g *Group) Lock(p *Caller, clientID string, queues []QueueRef) (granted []QueueRef) {
	c, now := g.conn(p), g.world.Now()
	if c.consumer = true; g.bars(c, "") {
		return nil
	}
	tm := g.teamOf(c)
	if tm == nil && g.unidentified(c) {
		g.prompt(c)
	}
	if len(queues) == 0 || tm == nil && (c.clustering() || g.unidentified(c)) {
		return nil
	}
	if c.orderly = true; tm != nil {
		g.noteLocker(tm, now)
	}
	room := maxText - g.lockText()
	for _, ref := range queues {
		want := &lock{client: clientID, conn: c.id, since: now, until: now.Add(lockLife), fresh: true}
		if tm != nil {
			want.team, want.filter = tm.subs.key, tm.subs.filters[ref.Topic]
		}
		if g.checkQueue(ref.Topic, ref.Queue) == nil && !g.bars(c, ref.Topic) && g.lock(ref, want, &room) {
			granted = append(granted, ref)
		}
	}
	return granted
}

// lock grants want, or puts its team in line. A new entry takes some of room.
func (g *Group) lock(ref QueueRef, want *lock, room *int) bool {
	var own, inLine *lock
	var byTeam, byRival bool // what stands in its way
	for _, l := range g.locks[ref] {
		switch {
		case !l.claim && l.client == want.client:
			own = l
		case l.claim && l.team == want.team:
			inLine = l
		case !want.since.Before(l.until) || !g.excludes(ref, l, want):
		case l.claim: // locks come first in the list, and claims by age
			byRival = byRival || own == nil && inLine == nil
		default:
			byTeam, byRival = byTeam || l.team == want.team, byRival || l.team != want.team
		}
	}
	switch {
	case byTeam, own == nil && g.standsBy(want.team, ref.Topic):
		return false
	case byRival && inLine != nil:
		inLine.until = want.until
		return false
	case !byRival && own != nil:
		g.out.locks = g.out.locks || own.team != want.team
		own.team, own.filter, own.conn, own.until, own.unlocked = want.team, want.filter, want.conn, want.until, false
		return true
	}
	if *room -= want.size(ref); *room < 0 {
		return false
	}
	if want.claim = byRival; want.claim {
		g.locks[ref] = append(g.locks[ref], want)
		return false
	}
	// Owners are stored, so that a restart gives no queue to a second client.
	g.out.locks, g.out.wake = true, g.out.wake || inLine != nil || g.everMixed
	g.locks[ref] = slices.Insert(slices.DeleteFunc(g.locks[ref], func(l *lock) bool { return l == inLine }), 0, want)
	return true
}

func (l *lock) size(ref QueueRef) int { return len(ref.Topic) + len(l.client) + textOverhead }

func (g *Group) lockText() (bytes int) {
	for ref, locks := range g.locks {
		for _, l := range locks {
			bytes += l.size(ref)
		}
	}
	return bytes
}

// noteQuery follows qr's question for its offset, with which a push consumer takes up a queue.
func (g *Group) noteQuery(qr *queueReader) {
	if l := g.lockOf(qr); l != nil && !l.fresh && qr.conn.habits.UnlocksLate {
		l.retaken, g.out.locks = g.world.Now(), true
	}
}

// Unlock frees those of queues that the client holds. Where that may be meant for an earlier
// turn at the queue, the lock stays until the client unregisters, or fails to renew it.
func (g *Group) Unlock(clientID string, queues []QueueRef) {
	now := g.world.Now()
	for _, ref := range queues {
		g.freeLocks(ref, func(l *lock) bool {
			own := !l.claim && l.client == clientID
			l.unlocked = l.unlocked || own
			return own && now.Sub(l.retaken) > lateUnlock
		})
	}
}

// freeUnlocked frees what c has unlocked, now that it has left.
func (g *Group) freeUnlocked(c *conn) {
	for ref := range g.locks {
		g.freeLocks(ref, func(l *lock) bool { return l.unlocked && l.conn == c.id })
	}
}

// freeLocks tells the teams too, as a member that was refused a lock would not ask again for 20 seconds.
func (g *Group) freeLocks(ref QueueRef, free func(*lock) bool) {
	if !slices.ContainsFunc(g.locks[ref], free) {
		return
	}
	for _, l := range g.locks[ref] {
		if t := g.team(l.team); t != nil && (l.claim || free(l)) {
			g.tell(t)
		}
	}
	if g.locks[ref] = slices.DeleteFunc(g.locks[ref], free); len(g.locks[ref]) == 0 {
		delete(g.locks, ref)
	}
	g.out.locks, g.out.wake = true, true
}

func (g *Group) lockedQueues() []QueueRef {
	return slices.SortedFunc(maps.Keys(g.locks), func(a, b QueueRef) int { return cmp.Or(cmp.Compare(a.Topic, b.Topic), a.Queue-b.Queue) })
}

// HoldsLock reports whether a team has a queue locked: whether it consumes in order. An empty name stands for any team.
func (g *Group) HoldsLock(team string) bool {
	for _, locks := range g.locks {
		if slices.ContainsFunc(locks, func(l *lock) bool { return team == "" || l.team == team }) {
			return true
		}
	}
	return false
}
