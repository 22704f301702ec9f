package adminapi

// ResetRequest moves a group. It has exactly one of to, shift, to_group and as_of.
type ResetRequest struct {
	Topic   string `json:"topic,omitempty"`    // required, except to release a group on all its topics
	Broker  string `json:"broker,omitempty"`   // all if absent; with queue, the one that is asked
	Queue   *int   `json:"queue,omitempty"`    // all if absent
	To      string `json:"to,omitempty"`       // earliest, latest, an offset, a time or, before a start, anchor
	Shift   *int64 `json:"shift,omitempty"`    // messages forward, or backward if negative
	ToGroup string `json:"to_group,omitempty"` // where that group stands
	AsOf    string `json:"as_of,omitempty"`    // a time: where this group stood then
	Zone    string `json:"zone,omitempty"`     // of a time that names none, such as Europe/Paris or +08:00; else the broker's
	Expect  *int64 `json:"expect,omitempty"`   // fail unless the group is at this offset on each queue
	Waiting bool   `json:"waiting,omitempty"`  // release: move only the queues that wait for an operator
	New     bool   `json:"new,omitempty"`      // allow a group that has not subscribed to the topic
	Note    string `json:"note,omitempty"`     // is added to the recorded reason
	Execute bool   `json:"execute,omitempty"`
}

// Confirm is the request of an action that has no options.
type Confirm struct {
	Execute bool `json:"execute,omitempty"`
}

// ForgetRequest drops what no member of a group wants: a topic, or with tag or sql, one lane of it.
type ForgetRequest struct {
	Topic   string `json:"topic"`
	Tag     string `json:"tag,omitempty"` // * is the lane of all other messages
	SQL     string `json:"sql,omitempty"`
	Source  string `json:"source,omitempty"` // of a lane of the retry topic: the topic that its messages were first sent to
	Note    string `json:"note,omitempty"`   // is added to the recorded reason
	Execute bool   `json:"execute,omitempty"`
}

// Plan is what a reset, an undo, or a deletion of positions would do, or did.
type Plan struct {
	Group  string      `json:"group"`
	Target string      `json:"target"` // in words, with any time in full
	Moves  []Move      `json:"moves"`
	Lanes  []LaneTotal `json:"lanes,omitempty"` // the moves' lanes, summed over the queues
	Counts
	Notes      []string    `json:"notes,omitempty"`
	Preview    string      `json:"preview,omitempty"` // the id by which exactly this plan is applied
	Executed   bool        `json:"executed"`
	Repeated   bool        `json:"repeated,omitempty"`   // it had been applied before, and the moves are not listed again
	Operation  string      `json:"operation,omitempty"`  // once executed, if anything moved: the id to undo
	Unreached  []Unreached `json:"unreached,omitempty"`  // these brokers are no part of the plan
	Unfinished []Unreached `json:"unfinished,omitempty"` // these have yet to move, and are asked until they answer
}

// Counts are the kept messages that a move gives to a group again, and those that it passes over.
type Counts struct {
	Replayed     int64 `json:"replayed"`
	Skipped      int64 `json:"skipped"`
	BeforeFilter bool  `json:"before_filter,omitempty"` // they may include messages that the filter does not take
}

func (c *Counts) add(other Counts) {
	c.Replayed, c.Skipped, c.BeforeFilter = c.Replayed+other.Replayed, c.Skipped+other.Skipped, c.BeforeFilter || other.BeforeFilter
}

// Move is a plan's effect on one queue. It counts each message once, and no replay of a dormant lane.
type Move struct {
	Broker string `json:"broker,omitempty"` // in a cluster
	Topic  string `json:"topic"`
	Queue  int    `json:"queue"`
	Min    int64  `json:"min"`
	Max    int64  `json:"max"`
	From   *int64 `json:"from,omitempty"` // absent if the group has no position
	To     *int64 `json:"to,omitempty"`   // absent if it has none afterwards
	Counts
	Lanes []LaneMove `json:"lanes,omitempty"` // absent if one position covers all messages
	Note  string     `json:"note,omitempty"`
}

// LaneMove is a move's effect on one tag or filter.
type LaneMove struct {
	Lane    string `json:"lane"`
	Dormant bool   `json:"dormant,omitempty"`
	From    *int64 `json:"from,omitempty"` // absent if the move brings it back
	To      *int64 `json:"to,omitempty"`   // absent if the move drops it
	Counts
}

// LaneTotal is a plan's effect on one tag or filter of a topic.
type LaneTotal struct {
	Topic   string `json:"topic"`
	Lane    string `json:"lane"`
	Dormant bool   `json:"dormant,omitempty"`
	Counts
}

// Sum works out p's counts and lanes from its moves.
func (p *Plan) Sum() {
	p.Counts, p.Lanes = Counts{}, nil
	index := map[LaneTotal]int{}
	for _, m := range p.Moves {
		p.add(m.Counts)
		for _, l := range m.Lanes {
			lane := LaneTotal{Topic: m.Topic, Lane: l.Lane, Dormant: l.Dormant}
			if _, seen := index[lane]; !seen {
				index[lane], p.Lanes = len(p.Lanes), append(p.Lanes, lane)
			}
			p.Lanes[index[lane]].add(l.Counts)
		}
	}
}
