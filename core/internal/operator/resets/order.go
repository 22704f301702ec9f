package resets

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tidemarkmq/tidemark/core/internal/catalog/topics"
	"github.com/tidemarkmq/tidemark/core/internal/consuming/groups"
	"github.com/tidemarkmq/tidemark/core/internal/consuming/position"
	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/brief"
)

// Order is one broker's part of a move, in exact offsets. It passes between brokers, and is stored.
type Order struct {
	Group  string   `json:"group"`
	Target string   `json:"target"` // in words
	Reason string   `json:"reason"` // for the record, after the name of whoever applies it
	Notes  []string `json:"notes,omitempty"`
	Steps  []Step   `json:"steps"`
	Drop   *Drop    `json:"drop,omitempty"` // if set, the steps only say what was shown
}

// Drop names the positions that an order removes: a lane's, a topic's or, if it is empty, the group's.
type Drop struct {
	Topic string `json:"topic,omitempty"`
	Lane  string `json:"lane,omitempty"`
}

// Step is an order's part on one queue. A lane goes where Lanes says, or else to To. With neither, it stays wherever it is by then.
type Step struct {
	Topic string           `json:"topic"`
	Queue int              `json:"queue"`
	Shown map[string]int64 `json:"shown"` // where each lane stood in the preview
	To    *int64           `json:"to,omitempty"`
	Lanes map[string]int64 `json:"lanes,omitempty"` // one that was not shown is brought back
	Note  string           `json:"note,omitempty"`

	Expect    *int64 `json:"expect,omitempty"`    // the group must be there
	Unstarted bool   `json:"unstarted,omitempty"` // the group must have no position
	Skip      bool   `json:"skip,omitempty"`      // see groups.Target
	Broadcast bool   `json:"broadcast,omitempty"` // its lanes are broadcasting members
}

// unstarted names the one lane of a queue on which the group has no position. It stands where the unread messages begin.
const unstarted = ""

// lane is a lane of a queue. Its offset is never below the oldest kept message.
type lane struct {
	groups.LaneStatus
	// wanted lanes give the group its position. On a dormant topic, those are all of them.
	wanted bool
	member bool // it stands for a broadcasting member
}

func lanesOf(q groups.QueueStatus) []lane {
	if !q.Started {
		return []lane{{groups.LaneStatus{Name: unstarted, Offset: q.Kept()}, true, false}}
	}
	anyWanted := slices.ContainsFunc(q.ByLane, func(l groups.LaneStatus) bool { return !l.Dormant })
	lanes := make([]lane, len(q.ByLane))
	for i, l := range q.ByLane {
		l.Offset = max(l.Offset, q.Min)
		lanes[i] = lane{l, !l.Dormant || !anyWanted, q.Broadcast}
	}
	return lanes
}

// A rule says where a lane goes, or that it stays.
type rule func(lane) (to int64, moves bool)

func stay(lane) (int64, bool) { return 0, false }

func allTo(offset int64) rule { return func(lane) (int64, bool) { return offset, true } }

func newStep(topic string, q groups.QueueStatus, where rule) Step {
	s := Step{Topic: topic, Queue: q.ID, Shown: map[string]int64{}, Lanes: map[string]int64{}, Broadcast: q.Broadcast}
	for _, l := range lanesOf(q) {
		s.Shown[l.Name] = l.Offset
		if to, moves := where(l); moves {
			s.Lanes[l.Name] = to
		}
	}
	// Where all go to one place, so does a lane that is added before the order is applied.
	if places := slices.Compact(slices.Collect(maps.Values(s.Lanes))); len(places) == 1 && len(s.Lanes) == len(s.Shown) {
		s.To, s.Lanes = &places[0], map[string]int64{}
	}
	return s
}

// effect is what a step does to a queue as it stands now.
type effect struct {
	Step
	queue groups.QueueStatus
	legs  []leg
	owed  position.Preview // zero unless the group has started there
	notes []string         // for the plan
}

// leg is what a step does to one lane. It goes from Offset to to.
type leg struct {
	lane
	to   int64
	fate fate
}

type fate int

const (
	stays fate = iota
	moves
	returns // as if from the queue's end
	dropped // as if to the queue's end
)

// effects says what o does to the group as it stands in g, or why it must not be carried out.
func (o Order) effects(g groups.Status, registry *topics.Registry) ([]effect, error) {
	if o.Drop != nil {
		return o.dropEffects(g)
	}
	effects, queues := make([]effect, len(o.Steps)), map[string][]groups.QueueStatus{}
	for i, s := range o.Steps {
		if queues[s.Topic] == nil {
			queues[s.Topic] = movableQueues(g, registry.Get(s.Topic))
		}
		if s.Queue < 0 || s.Queue >= len(queues[s.Topic]) {
			return nil, adminapi.Conflict("queue %d of %.150s no longer exists", s.Queue, s.Topic)
		}
		effects[i] = s.on(queues[s.Topic][s.Queue])
		if err := effects[i].check(); err != nil {
			return nil, err
		}
	}
	return effects, nil
}

// preview is effects, with what is needed to count them.
func (o Order) preview(rules *groups.Group, registry *topics.Registry) ([]effect, error) {
	g := rules.Status()
	effects, err := o.effects(g, registry)
	if len(effects) > 0 && o.Drop == nil {
		effects[0].notes = broadcastNotes(g, effects)
	}
	for i, e := range effects {
		if e.Broadcast {
			continue
		}
		owed := rules.Preview(e.target())
		if o.Drop != nil { // unlike a reset to the end, it leaves the other lanes all that they were owed
			owed.After = owed.Before
		}
		effects[i].owed = owed
	}
	return effects, err
}

func (s Step) on(q groups.QueueStatus) effect {
	e, absent := effect{Step: s, queue: q}, maps.Clone(s.Lanes)
	for _, l := range lanesOf(q) {
		delete(absent, l.Name)
		if to, named := s.Lanes[l.Name]; named {
			e.legs = append(e.legs, leg{l, to, moves})
		} else if s.To != nil {
			e.legs = append(e.legs, leg{l, *s.To, moves})
		} else {
			e.legs = append(e.legs, leg{l, l.Offset, stays})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(absent)) {
		if _, forgottenSince := s.Shown[name]; !forgottenSince {
			e.legs = append(e.legs, leg{lane{LaneStatus: groups.LaneStatus{Name: name, Offset: q.Max, Dormant: true}}, absent[name], returns})
		}
	}
	return e
}

// check holds the promise of a preview: every offset that a lane would pass over now was shown as skipped.
func (e effect) check() error {
	switch q := e.queue; {
	case e.Broadcast != q.Broadcast, hasNoMember(q):
		return adminapi.Conflict("the group's broadcasting members on queue %d of %s have come or gone since the preview", q.ID, e.Topic)
	case e.Expect != nil && !q.Started:
		return adminapi.Conflict("the group has no position on queue %d of %s, where %d was expected", q.ID, e.Topic, *e.Expect)
	case e.Expect != nil && q.Offset != *e.Expect:
		return adminapi.Conflict("the group is at %d on queue %d of %s, not at the expected %d", q.Offset, q.ID, e.Topic, *e.Expect)
	case e.Unstarted && q.Started:
		return adminapi.Conflict("the group has started on queue %d of %s since the preview", q.ID, e.Topic)
	}
	for _, l := range e.legs {
		if l.fate != stays && (l.to < e.queue.Min || l.to > e.queue.Max) {
			return fmt.Errorf("%w: %d, where queue %d of %s runs from %d to %d", groups.ErrOutOfRange, l.to, e.Queue, e.Topic, e.queue.Min, e.queue.Max)
		}
		shown, ok := e.Shown[l.Name]
		if !ok {
			shown, ok = e.Shown[unstarted]
		}
		if l.Offset < l.to && (!ok || l.Offset < shown) {
			return adminapi.Conflict("%s is now at %d on queue %d of %s, so this would skip more than was shown", l.subject(), l.Offset, e.Queue, e.Topic)
		}
	}
	return nil
}

func (l lane) subject() string {
	if l.Name == unstarted || l.Name == "*" && l.wanted {
		return "the group"
	}
	if l.member {
		return l.Name
	}
	return fmt.Sprintf("the lane %s", brief.Quote(l.Name))
}

// position is the group's on the queue afterwards.
func (e effect) position() int64 {
	lowest := e.queue.Max
	for _, l := range e.legs {
		if l.wanted {
			lowest = min(lowest, l.to)
		}
	}
	return lowest
}

func (e effect) changes() bool {
	return slices.ContainsFunc(e.legs, func(l leg) bool { return l.fate != stays })
}

func (e effect) target() groups.Target {
	t := groups.Target{Topic: e.Topic, Queue: e.Queue, Offset: e.position(), Lanes: map[string]int64{}, Skip: e.Skip}
	for _, l := range e.legs {
		if l.to != t.Offset || l.fate == returns {
			t.Lanes[l.Name] = l.to
		}
	}
	return t
}

// carryOut checks o against the group and applies it. The caller holds the group's lock throughout.
func (o Order) carryOut(rules *groups.Group, registry *topics.Registry, by, reason string) ([]effect, error) {
	effects, err := o.preview(rules, registry)
	switch {
	case err != nil:
		return nil, err
	case o.deletesGroup():
		rules.Delete(by)
		return effects, nil
	case o.Drop != nil:
		return effects, rules.Forget(o.Drop.Topic, o.Drop.Lane, by, reason)
	}
	var targets []groups.Target
	for _, e := range effects {
		if e.changes() {
			targets = append(targets, e.target())
		}
	}
	return effects, rules.Reset(targets, by, reason)
}

func (o Order) deletesGroup() bool { return o.Drop != nil && o.Drop.Topic == "" }
