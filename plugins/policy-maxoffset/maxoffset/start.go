package maxoffset

import (
	"fmt"

	"github.com/tidemarkmq/tidemark/pluginapi"
)

// Start decides where a group starts on one queue.
func Start(f pluginapi.StartFacts, q pluginapi.Queue) pluginapi.Start {
	if f.Retry || q.Newer {
		return beginning(f, q)
	}
	switch {
	case f.Client.Kind != pluginapi.PushConsumer && q.Anchor <= q.Min && q.Choice == nil:
		// A pull consumer may ask before its first heartbeat. A choice that has been made already, such as a seek, is judged below.
		return atAnchor(q, "the queue holds nothing from before the subscription, which leaves the client nothing to choose")
	case f.Client.Kind == pluginapi.PullConsumer:
		return choose(q, "a pull consumer does not tell the broker where it wants to start, so it chooses for itself")
	case f.Client.Kind != pluginapi.PushConsumer, f.Client.From == "":
		return choose(q, "the client has not said where it wants to start, so it chooses for itself")
	case f.Client.From == pluginapi.FromFirst:
		return q.At(q.Min, "the client asked for CONSUME_FROM_FIRST_OFFSET, so the group starts at the oldest message kept")
	case f.Client.From == pluginapi.FromLast:
		return atAnchor(q, "the client asked for CONSUME_FROM_LAST_OFFSET")
	}
	return choose(q, "the client asked for CONSUME_FROM_TIMESTAMP, and only it knows the time, so it chooses for itself")
}

// choose leaves the start to the client, except that "the end" means the end when the group subscribed. A client asks
// for the end some time after that, and what was sent in between is meant for the group.
func choose(q pluginapi.Queue, reason string) pluginapi.Start {
	anchor := q.Clamp(q.Anchor)
	if c := q.Choice; c != nil && c.End && c.Offset > anchor {
		return atAnchor(q, "the client chose the queue's end, which would skip what was sent since the group subscribed")
	}
	return q.ClientChooses(anchor, reason)
}

func forcedStart(f pluginapi.StartFacts, q pluginapi.Queue) pluginapi.Start {
	if f.Retry || q.Newer {
		return beginning(f, q)
	}
	return atAnchor(q, "the option force = true treats every client as CONSUME_FROM_LAST_OFFSET")
}

// beginning is for queues in which every message is meant for the group.
func beginning(f pluginapi.StartFacts, q pluginapi.Queue) pluginapi.Start {
	if f.Retry {
		return q.At(q.Min, "a retry queue holds only this group's own failed messages, so it is read from its beginning")
	}
	s := q.At(q.Min, "the queue was made after the group first subscribed, so all of it is new to the group and it is read from its beginning")
	if q.Min > 0 {
		// A recreated queue goes on from its predecessor's numbers, so not all of these need have existed.
		return s.Warn(fmt.Sprintf("any messages before offset %d were removed before the group could read them", q.Min))
	}
	return s
}

func atAnchor(q pluginapi.Queue, why string) pluginapi.Start {
	switch {
	case q.Anchor < q.Min:
		return q.At(q.Min, why+", but the place where the queue ended when the group first subscribed has expired, so the group starts at the oldest message kept").
			Warn(expired(q.Anchor, q.Min))
	case q.Anchor > q.Max:
		return q.At(q.Max, why+", and the queue is now shorter than when the group first subscribed, so the group starts at its end")
	}
	return q.At(q.Anchor, why+", so the group starts where the queue ended when it first subscribed")
}

// expired describes the offsets from `from` up to, but not including, `to`.
func expired(from, to int64) string {
	if to-from == 1 {
		return fmt.Sprintf("the message at offset %d expired before the group read it", from)
	}
	return fmt.Sprintf("%d messages, at offsets %d to %d, expired before the group read them", to-from, from, to-1)
}
