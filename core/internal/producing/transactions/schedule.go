package transactions

import "time"

// verdict is how a transaction ends, in the words that are stored.
type verdict string

const (
	undecided  verdict = ""
	committed  verdict = "commit"
	rolledBack verdict = "rollback"
)

// half is an open transaction. Its fields are guarded by Manager.mu while it is open.
type half struct {
	handle        int64
	checks        int     // how often a producer was asked
	verdict       verdict // what the producer said, if the log then refused it
	verdictStored bool
	checkAt       time.Time // in a line, when it was stored
	line          *line     // that it waits in, or stands for
	index         int       // in that, or in the schedule
}

// schedule is a heap of halves, the next to be checked first.
type schedule []*half

func (s schedule) Len() int           { return len(s) }
func (s schedule) Less(i, j int) bool { return s[i].checkAt.Before(s[j].checkAt) }

func (s schedule) Swap(i, j int) {
	s[i], s[j] = s[j], s[i]
	s[i].index, s[j].index = i, j
}

func (s *schedule) Push(x any) {
	h := x.(*half)
	h.index = len(*s)
	*s = append(*s, h)
}

func (s *schedule) Pop() any {
	last := len(*s) - 1
	h := (*s)[last]
	(*s)[last], *s = nil, (*s)[:last]
	return h
}
