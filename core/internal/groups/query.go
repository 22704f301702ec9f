package groups

// Answer is the form of the reply to a query for an offset.
type Answer int

// The forms of reply. An error is not among them: Java 4.x reads any error as "no offset", and jumps.
const (
	NotYet      Answer = iota // ask again after a Wake
	Offset                    // start at the offset
	Resumed                   // the same, from a position that the group had before
	Choose                    // the client applies its own setting
	Placeholder               // the offset means nothing, and the client's pulls will be steered
)

// goChoices is how often a Go client is told to choose. Version 2.1.1 never does, and just asks again.
const goChoices = 2

// Query says where p should start reading a queue. If last is true the caller
// cannot wait any longer, and the answer is never NotYet.
func (g *Group) Query(p *Caller, topic string, id int, last bool) (int64, Answer, error) {
	q, err := g.locate(topic, id)
	if err != nil {
		return 0, NotYet, err
	}
	c := g.conn(p)
	c.consumer = true
	h := g.holder(c, q)
	if !q.decided() {
		if g.mayChoose(h) {
			if h.choices++; h.choices == 1 {
				q.undecided.choosers++
			}
			h.asked, h.lost = true, h.lost && h.pulled && c.seeks()
			return 0, Choose, nil
		}
		g.askStart(h)
		if last || q.undecided.waiting || q.topic.asking.slow {
			return g.placeholder(h)
		}
		return 0, NotYet, nil
	}
	g.expire(q)
	if stored := q.needs <= g.out.stored; !stored && last {
		return g.placeholder(h)
	} else if !stored || q.judging > 0 && !last {
		return 0, NotYet, nil
	}

	offset, answer := h.position(), Resumed
	if g.unplaced(h) {
		offset = q.unreadFrom() // whichever lanes turn out to be its own, its pulls can be steered forward
	}
	if q.undecided.fresh {
		q.undecided.fresh, answer = false, Offset
	}
	// A pull consumer asks at any time. For anyone else it is the start of a new turn at the queue.
	if !c.seeks() || !h.pulled {
		h.from, h.next, h.committed, h.seeking = offset, offset, offset, false
		h.lost = h.lost && (h.pulled || c.wants != nil && !c.seeks())
	}
	h.asked = true
	return offset, answer, nil
}

func (g *Group) mayChoose(h *holder) bool {
	u := &h.queue.undecided
	if !u.choice.fits(g.clientOf(h.conn), g.world.Now()) || u.proposed {
		return false
	}
	if h.conn.client.Language == "GO" && h.choices >= goChoices {
		u.proposed, u.proposal = true, unknown
		return false
	}
	return true
}

func (g *Group) placeholder(h *holder) (int64, Answer, error) {
	q := h.queue
	h.asked, h.lost, h.from, h.next = true, true, 0, 0
	h.epoch++
	if !q.decided() {
		q.topic.asking.slow = q.topic.asking.inFlight || q.topic.asking.slow
		if !q.undecided.held {
			q.undecided.held = true
			g.saveNow(q)
		}
	}
	return 0, Placeholder, nil
}
