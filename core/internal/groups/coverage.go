package groups

import (
	"slices"

	"github.com/tidemarkmq/tidemark/internal/message"
)

// Coverage is a lane that a message belongs to, on the message's queue.
type Coverage struct {
	Lane   string // as MoveFacts names it
	Offset int64
	Served int64
	Live   bool // somebody wants it
	// Former marks "all the rest" where a tag or filter has the message now. It
	// had the message only until that was first wanted.
	Former bool
}

// Covering lists the lanes that a message belongs to, whether or not they are
// still wanted. It reports false if the group has no start on the queue.
func (g *Group) Covering(topic string, id int, p message.Properties) (lanes []Coverage, started bool) {
	q := g.find(topic, id)
	if q == nil || !q.decided() {
		return nil, false
	}
	source := string(p.Get(message.RetryTopic))
	named := func(l *lane) bool {
		return (l.Source == "" || l.Source == source) &&
			(l.Tag != "" && l.Tag == string(p.Get(message.Tags)) || l.sql != nil && l.sql.Match(p))
	}
	hasOwn := slices.ContainsFunc(q.topic.lanes, named)
	for i, l := range q.topic.lanes {
		if rest := l.rest() && (l.Source == "" || l.Source == source); rest || named(l) {
			lanes = append(lanes, Coverage{Lane: l.String(), Offset: q.offsets[i], Served: q.served[i], Live: l.Live, Former: rest && hasOwn})
		}
	}
	return lanes, true
}
