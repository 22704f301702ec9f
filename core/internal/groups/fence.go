package groups

import "slices"

// fence keeps clients' old offsets from undoing a move that they did not make.
// While it stands, a connection's commits count only once it has pulled at its
// position, and only up to what it has been served since.
type fence struct {
	// Until is where the queue ended. Once every lane is past it, no old offset can do harm.
	Until int64 `json:"until"`
	// Cause is what a decision calls the move, such as "a reset". Without one, old commits are dropped quietly.
	Cause string `json:"cause,omitempty"`
}

func (g *Group) raiseFence(q *queue, cause string) {
	if q.fence != nil && cause == "" {
		cause = q.fence.Cause
	}
	_, end := q.extent.Range()
	q.fence = &fence{Until: end, Cause: cause}
	g.saveNow(q)
}

func (q *queue) lowerFence() {
	if q.fence != nil && slices.Min(q.offsets) > q.fence.Until {
		q.fence = nil
	}
}

// fenceOff stops every connection's old offset on q from counting.
func (g *Group) fenceOff(q *queue, cause string) {
	g.raiseFence(q, cause)
	for _, h := range q.holders {
		g.lose(h)
	}
}

// lose marks h as lost. A push consumer that is ahead of its position, or has
// messages in hand, is made to drop them now rather than at its next pull.
func (g *Group) lose(h *holder) {
	h.lost, h.seeking, h.absences, h.deferred = true, false, 0, unknown
	h.epoch++
	h.badPull = badPull{}
	g.handedOver(h)
	g.out.wake = true
	c := h.conn
	if h.holds() && c.team != nil && !c.seeks() &&
		(!h.queue.decided() || h.next > h.position() || h.committed < h.next) {
		h.absences++
		if !c.isAway() || c.absence.noticed {
			g.sendAway(c)
		}
	}
}

// steer answers a lost holder's pull, unless that pull is at its position, which ends the matter.
func (g *Group) steer(h *holder, p *Pull) (_ Grant, found bool) {
	c, position := h.conn, h.position()
	switch {
	case p.Offset == position:
		h.lost, h.floor, h.committed = false, position, position
		h.from, h.next, h.pulled = position, position, true
		h.epoch++
		p.epoch = h.epoch
		return Grant{}, true
	case p.Offset < position:
		return Grant{Action: Skip, Offset: position}, false
	case c.seeks():
		return Grant{Action: Moved, Offset: position}, false
	case c.isAway():
		if h.absences == 0 && c.absence.noticed {
			g.sendAway(c)
		}
		h.absences = max(h.absences, 1)
		p.waitedAway = true
		return Grant{Action: Hold, Offset: p.Offset}, false
	case p.waitedAway && c.absence.noticed:
		return Grant{Action: Void}, false
	case h.absences >= 2 || h.absences == 1 && !c.absence.noticed:
		return Grant{Action: Moved, Offset: position}, false // slow, but every client obeys it
	}
	h.absences++
	p.waitedAway = true
	g.sendAway(c)
	return Grant{Action: Hold, Offset: p.Offset}, false
}
