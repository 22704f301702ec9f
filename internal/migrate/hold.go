package migrate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidemarkmq/tidemark/internal/pause"
	"github.com/tidemarkmq/tidemark/internal/remoteadmin"
)

// An orderly group is held by switching its consumeEnable off on the brokers that the traffic
// goes to. The hold is noted first, on Tidemark's group, as holdPrefix+topic with the side that is
// held. So only a group that a move switched off is ever switched on, and only when its last hold ends.
const holdPrefix = "tidemark.hold."

func side(back bool) string {
	if back {
		return "Apache"
	}
	return "Tidemark"
}

// holds gives the side that is held for each topic.
func holds(g remoteadmin.Group) map[string]string {
	held := map[string]string{}
	for name, side := range g.Attributes {
		if topic, ok := strings.CutPrefix(name, holdPrefix); ok {
			held[topic] = side
		}
	}
	return held
}

func (m *Move) hold(ctx context.Context) error {
	for _, r := range m.Readers {
		if r.Kind != Orderly {
			continue
		}
		noted, err := groupOn(ctx, m.tidemark.Broker, r.Group)
		if err != nil {
			return err
		}
		held := holds(noted)
		for topic, where := range held {
			if where != side(m.Back) { // each hold would wait for the other
				return fmt.Errorf("group %s is held on %s for topic %s; finish that move first", r.Group, where, topic)
			}
		}
		for _, s := range m.To {
			g, err := groupOn(ctx, s.broker, r.Group)
			if err != nil {
				return err
			}
			if !g.Consume && len(held) == 0 {
				return fmt.Errorf("somebody has switched off group %s on %s, so a hold could not be told from that; switch it on, or add --ignore-group %s", r.Group, s.Broker, r.Group)
			}
		}
		if err := m.tidemark.PutGroup(ctx, noted, map[string]string{"+" + holdPrefix + m.Topic: side(m.Back)}); err != nil {
			return err
		}
		if err := allow(ctx, m.To, r.Group, false); err != nil {
			return err
		}
		m.say("Group %s is held on %s until it has read all of the topic on %s.", r.Group, list(m.To), list(m.From))
	}
	return nil
}

func allow(ctx context.Context, shares []Share, group string, consume bool) error {
	for _, s := range shares {
		g, err := groupOn(ctx, s.broker, group)
		if err != nil {
			return err
		}
		g.Consume = consume
		if err := s.broker.PutGroup(ctx, g, nil); err != nil {
			return err
		}
	}
	return nil
}

// release ends the holds of a move in one direction, each when its group has drained from.
func (m *Move) release(ctx context.Context, back bool, from, to []Share, onlyIfHeld bool) error {
	groups, err := m.tidemark.Groups(ctx)
	if err != nil {
		return err
	}
	maps.DeleteFunc(groups, func(_ string, g remoteadmin.Group) bool { return holds(g)[m.Topic] != side(back) })
	if onlyIfHeld && len(groups) == 0 {
		return nil
	}
	// A move that was given up before its swap has sent nothing to the held side.
	moved := !slices.ContainsFunc(from, func(s Share) bool { return s.topic.Writable() })
	if moved {
		if err := m.awaitQuiet(ctx, from); err != nil {
			return err
		}
	}
	for told := (time.Time{}); len(groups) > 0; {
		report := time.Since(told) > reportInterval
		for _, name := range slices.Sorted(maps.Keys(groups)) {
			lag, err := m.lag(ctx, name, from)
			switch {
			case err != nil:
				return err
			case lag == 0 || !moved || slices.Contains(m.Ignore, name):
				if err := m.letGo(ctx, name, to); err != nil {
					return err
				}
				delete(groups, name)
			case report:
				m.say("Group %s has %d more to read on %s.", name, lag, list(from))
				told = time.Now()
			}
		}
		if len(groups) > 0 {
			if !pause.For(ctx, pollInterval) {
				return context.Cause(ctx)
			}
		}
	}
	return nil
}

func (m *Move) letGo(ctx context.Context, group string, on []Share) error {
	noted, err := groupOn(ctx, m.tidemark.Broker, group)
	if err != nil {
		return err
	}
	held := holds(noted)
	if delete(held, m.Topic); len(held) > 0 {
		m.say("Group %s stays held for %s.", group, strings.Join(slices.Sorted(maps.Keys(held)), ", "))
	} else {
		if err := allow(ctx, on, group, true); err != nil {
			return err
		}
		if noted, err = groupOn(ctx, m.tidemark.Broker, group); err != nil {
			return err
		}
		m.say("Group %s goes on with the queues on %s.", group, list(on))
	}
	return m.tidemark.PutGroup(ctx, noted, map[string]string{"-" + holdPrefix + m.Topic: ""})
}
