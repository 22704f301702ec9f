package position

// fewLanes is how many lanes are quicker to look through than to index. Most groups have no more, and there may be many groups.
const fewLanes = 16

// index is what follows from a topic's lanes. Each part is made when it is first needed, and dropped when the lanes change.
type index struct {
	byKey map[Key]*Lane
	all   *stretches // immutable, as Selectors keep it
}

// lane gives the lane of k, which may be the implicit one, or nil.
func (t *Topic) lane(k Key) *Lane {
	if len(t.lanes) <= fewLanes {
		for _, l := range t.lanes {
			if l.Key == k {
				return l
			}
		}
		return nil
	}
	if t.index.byKey == nil {
		t.index.byKey = make(map[Key]*Lane, len(t.lanes))
		for _, l := range t.lanes {
			t.index.byKey[l.Key] = l
		}
	}
	return t.index.byKey[k]
}

// appendLane keeps byKey, or each newcomer to a large group would make it anew.
func (t *Topic) appendLane(l *Lane) {
	l.index, t.lanes, t.index.all = len(t.lanes), append(t.lanes, l), nil
	if t.index.byKey != nil {
		t.index.byKey[l.Key] = l
	}
}

func (t *Topic) setLanes(lanes []*Lane) { t.lanes, t.index = lanes, index{} }

func (t *Topic) allStretches() stretches {
	if t.index.all == nil {
		t.index.all = new((&Reader{lanes: t.lanes}).stretches())
	}
	return *t.index.all
}

func (r *Reader) stretches() (set stretches) {
	for l := range r.Lanes {
		set.add(stretch{matcher: l.matcher})
	}
	return set
}
