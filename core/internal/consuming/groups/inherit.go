package groups

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidemarkmq/tidemark/core/internal/consuming/position"
	"github.com/tidemarkmq/tidemark/pluginapi"
)

// Predecessor is what another group has to leave on one topic. The zero value stands for a group that does not exist.
type Predecessor struct {
	exists, subscribed bool
	standing           *position.Standing
	warnings           []string
}

// Predecessor describes the group to one that inherits from it. Only positions that it has count, never
// those that its own policy would give it, so a circle of inheritances cannot make up an offset.
// delayed counts its retries that have yet to reach their queue, and is only a lower bound unless whole is true.
func (g *Group) Predecessor(topic string, delayed int, whole bool) Predecessor {
	p := Predecessor{exists: g.Known()}
	if t := g.topics[topic]; t != nil && t.Anchor() != nil {
		p.subscribed, p.standing = true, t.Standing()
	}
	if g.members > 0 {
		p.warnings = append(p.warnings, fmt.Sprintf("group %s is still running, so both groups get what follows", g.name))
	}
	retries := int64(delayed)
	if t := g.topics[g.retryTopic()]; t != nil && t.Anchor() != nil {
		for _, q := range g.topicStatus(t).Queues {
			retries += q.Lag()
		}
	}
	switch {
	case !whole:
		p.warnings = append(p.warnings, fmt.Sprintf("group %s may have retries left (%d found among too many delayed messages), which only it is given", g.name, retries))
	case retries > 0:
		p.warnings = append(p.warnings, fmt.Sprintf("group %s has retries left (%d), which only it is given", g.name, retries))
	}
	return p
}

// Resolve rewrites the policy's answers, whose times have been looked up, so that each Offset is where the queue
// would start. Afterwards Inherit is set only on those that do inherit. An error means that nothing is decided.
func (call *StartCall) Resolve(starts []pluginapi.Start, find func(group string) Predecessor) error {
	call.predecessors = map[string]Predecessor{}
	for i := range starts {
		s := &starts[i]
		if name := s.Inherit.Group; name != "" && call.own == nil {
			if _, found := call.predecessors[name]; !found {
				call.predecessors[name] = find(name)
			}
			if err := call.predecessors[name].bequeath(s, call.Facts.Topic, call.Facts.Queues[i]); err != nil {
				return err
			}
		}
		if s.Offset < s.Bound.Offset && s.Kind != pluginapi.StartWait {
			if s.Offset = s.Bound.Offset; s.Kind != pluginapi.StartClientChoice {
				s.Reason += "; " + heldAt(s.Bound)
			}
		}
	}
	return nil
}

// bequeath puts p's position in s, or leaves s the answer that it has for when there is none.
func (p Predecessor) bequeath(s *pluginapi.Start, topic string, q pluginapi.Queue) error {
	from := s.Inherit
	offset, placed := p.standing.Position(q.ID)
	switch {
	case from.Required && !p.exists:
		return fmt.Errorf("it inherits from group %s, and there is no such group; correct the name or inherit nothing, and reload", from.Group)
	case from.Required && p.subscribed && p.standing == nil:
		return fmt.Errorf("it inherits from group %s, which has no start on %s either, as when groups inherit in a circle; reset one of them", from.Group, topic)
	case !placed:
		warning := fmt.Sprintf("group %s has no position on this queue, so nothing is inherited", from.Group)
		s.Inherit, s.Warning = pluginapi.Inheritance{}, strings.TrimSuffix(warning+"; "+s.Warning, "; ")
		return nil
	}
	warnings := p.warnings
	if offset < q.Min {
		warnings = append(slices.Clip(warnings), fmt.Sprintf("offsets %d to %d expired before group %s had read them", offset, q.Min-1, from.Group))
	}
	s.Kind, s.Offset, s.Warning = pluginapi.StartAtOffset, max(offset, q.Min), strings.Join(warnings, "; ")
	s.Reason = fmt.Sprintf("%s; group %s stands at offset %d", from.Reason, from.Group, offset)
	return nil
}

// inheritLanes gives the topic of call the lanes of the groups that starts inherit from.
func (g *Group) inheritLanes(call *StartCall, starts []pluginapi.Start) error {
	t, done := call.topic, map[string]bool{"": true}
	for _, s := range starts {
		name := s.Inherit.Group
		if done[name] {
			continue
		}
		done[name] = true
		standing := call.predecessors[name].standing
		missing, text := t.Missing(standing.Keys()), g.laneText(t.Retry())
		for _, k := range missing {
			text += laneText(k)
		}
		if !t.Retry() && len(t.Lanes())+len(missing) > maxLanes || text > maxText {
			return fmt.Errorf("%w: group %s has no room for the tags and filters of group %s", ErrLimit, g.name, name)
		}
		if t.Inherit(standing) {
			g.arrange()
		}
	}
	return nil
}
