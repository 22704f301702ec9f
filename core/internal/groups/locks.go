package groups

import "time"

// lockLife is just over the 30 seconds for which Java trusts a lock. Clients renew theirs every 20.
const lockLife = 35 * time.Second

// QueueRef names a queue.
type QueueRef struct {
	Topic string `json:"topic"`
	Queue int    `json:"queue"`
}

// lockKey includes the team, as each team shares out all the queues of its topics.
type lockKey struct {
	Team string `json:"team"`
	QueueRef
}

type lock struct {
	client string
	until  time.Time
}

// Lock takes or renews, for an orderly consumer, those of queues that no other client holds.
func (g *Group) Lock(p *Caller, clientID string, queues []QueueRef) (granted []QueueRef) {
	c := g.conn(p)
	c.consumer = true
	key := lockKey{}
	if t := g.teamOf(c); t != nil {
		key.Team = t.wants.key
	} else if c.clustering() {
		return nil
	} else if g.stranger(c) {
		g.prompt(c)
		return nil
	}
	now, used := g.world.Now(), -1 // used is counted only if an owner changes
	for _, key.QueueRef = range queues {
		held := g.locks[key]
		if _, count := g.world.Topic(key.Topic); key.Queue < 0 || key.Queue >= count ||
			held.client != clientID && now.Before(held.until) {
			continue
		}
		if held.client != clientID {
			if used < 0 {
				used = g.lockText()
			}
			if used += key.size(clientID); used > maxText {
				continue
			}
		}
		// Owners are stored, so that a restart gives no queue to a second client.
		g.out.locks = g.out.locks || held.client != clientID
		g.locks[key] = lock{client: clientID, until: now.Add(lockLife)}
		granted = append(granted, key.QueueRef)
	}
	return granted
}

func (k lockKey) size(client string) int { return len(k.Topic) + len(client) + textOverhead }

func (g *Group) lockText() (bytes int) {
	for key, l := range g.locks {
		bytes += key.size(l.client)
	}
	return bytes
}

// Unlock frees those of queues that the client holds, in whichever team.
func (g *Group) Unlock(clientID string, queues []QueueRef) {
	named := make(map[QueueRef]bool, len(queues))
	for _, ref := range queues {
		named[ref] = true
	}
	g.freeLocks(func(key lockKey, l lock) bool { return l.client == clientID && named[key.QueueRef] })
}

func (g *Group) expireLocks(now time.Time) {
	g.freeLocks(func(_ lockKey, l lock) bool { return !now.Before(l.until) })
}

// freeLocks tells the teams too, as a member that was refused a lock would not ask again for 20 seconds.
func (g *Group) freeLocks(free func(lockKey, lock) bool) {
	for key, l := range g.locks {
		if free(key, l) {
			delete(g.locks, key)
			g.out.locks = true
			if t := g.team(key.Team); t != nil {
				g.tell(t)
			}
		}
	}
}

// HoldsLock reports whether a team has a queue locked: whether it consumes in order. An empty name stands for any team.
func (g *Group) HoldsLock(team string) bool {
	for key := range g.locks {
		if team == "" || key.Team == team {
			return true
		}
	}
	return false
}
