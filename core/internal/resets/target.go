package resets

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/groups"
	"github.com/tidemarkmq/tidemark/core/internal/names"
	"github.com/tidemarkmq/tidemark/core/internal/topics"
	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/when"
)

// target is where an operator wants a group.
type target struct {
	words string
	notes []string
	// offsets leaves out a queue on which there is no such place. It need not keep within the queues.
	offsets func(*topics.Topic, []groups.QueueStatus) (map[int]int64, error)
}

func eachQueue(words string, offset func(*topics.Topic, groups.QueueStatus) (int64, error)) target {
	return target{words: words, offsets: func(t *topics.Topic, queues []groups.QueueStatus) (_ map[int]int64, err error) {
		offsets := make(map[int]int64, len(queues))
		for _, q := range queues {
			if offsets[q.ID], err = offset(t, q); err != nil {
				return nil, err
			}
		}
		return offsets, nil
	}}
}

func (s *Service) target(group string, r adminapi.ResetRequest) (target, error) {
	given := slices.DeleteFunc([]bool{r.To != "", r.Shift != nil, r.ToGroup != "", r.AsOf != ""}, func(set bool) bool { return !set })
	if len(given) != 1 {
		return target{}, adminapi.Invalid("say where to, with exactly one of --to, --shift, --to-group and --as-of")
	}
	zone, err := when.Zone(r.Zone)
	switch {
	case err != nil:
		return target{}, adminapi.Invalid("%v", err)
	case r.Shift != nil:
		return shifted(*r.Shift), nil
	case r.ToGroup != "":
		return s.beside(r.ToGroup)
	case r.AsOf != "":
		return s.asOf(group, r.AsOf, zone)
	}
	return named(r.To, zone)
}

func named(to string, zone *time.Location) (target, error) {
	to = strings.TrimSpace(to)
	switch strings.ToLower(to) {
	case "earliest":
		return eachQueue("the earliest kept message", func(_ *topics.Topic, q groups.QueueStatus) (int64, error) { return q.Min, nil }), nil
	case "latest":
		return eachQueue("the latest offset", func(_ *topics.Topic, q groups.QueueStatus) (int64, error) { return q.Max, nil }), nil
	case "anchor":
		return eachQueue("where each queue ended when it first subscribed", func(t *topics.Topic, q groups.QueueStatus) (int64, error) {
			if q.Started {
				return 0, adminapi.Conflict("anchor is for a group that has not started, and this one has on queue %d of %s", q.ID, t.Name)
			}
			return q.Offset, nil
		}), nil
	}
	// No queue will reach an offset of 14 digits, which is how yyyyMMddHHmmss is told from one.
	if offset, err := strconv.ParseInt(strings.ReplaceAll(to, "_", ""), 10, 64); err == nil && len(to) != len("yyyyMMddHHmmss") {
		if to[0] == '+' || to[0] == '-' {
			return target{}, adminapi.Invalid("an offset has no sign; to move by %s messages, use --shift", to)
		}
		return atOffset(offset), nil
	}
	now := time.Now()
	at, err := when.Parse(to, now, zone)
	if err != nil {
		return target{}, adminapi.Invalid("%v; or earliest, latest or an offset", err)
	}
	t := eachQueue("the first message at or after "+when.Format(at), func(t *topics.Topic, q groups.QueueStatus) (int64, error) {
		offset, err := t.Queues[q.ID].Search(at)
		return min(offset, q.Max), err
	})
	if at.After(now) {
		t.notes = []string{"That time has not come yet, so this is the same as latest."}
	}
	return t, nil
}

// atOffset refuses a number that no queue has: it is more likely a time, or a slip, than a wish for the end.
func atOffset(offset int64) target {
	return target{words: fmt.Sprint("offset ", offset), offsets: func(t *topics.Topic, queues []groups.QueueStatus) (map[int]int64, error) {
		if !slices.ContainsFunc(queues, func(q groups.QueueStatus) bool { return q.Min <= offset && offset <= q.Max }) {
			return nil, adminapi.Invalid("offset %d is in no chosen queue of %s: queue %d runs from %d to %d. For a time, write %s",
				offset, t.Name, queues[0].ID, queues[0].Min, queues[0].Max, when.Forms)
		}
		offsets := map[int]int64{}
		for _, q := range queues {
			offsets[q.ID] = offset
		}
		return offsets, nil
	}}
}

func shifted(by int64) target {
	const most = 1 << 60 // so that no sum overflows
	return eachQueue(fmt.Sprintf("%+d messages from its position", by), func(_ *topics.Topic, q groups.QueueStatus) (int64, error) {
		return q.Kept() + min(max(by, -most), most), nil
	})
}

func (s *Service) beside(other string) (target, error) {
	g, err := names.Group(s.Consumers, other)
	return target{words: "where group " + other + " stands", offsets: func(t *topics.Topic, _ []groups.QueueStatus) (map[int]int64, error) {
		offsets := map[int]int64{}
		for _, q := range queuesOf(g, t) {
			if q.Started {
				offsets[q.ID] = q.Offset
			}
		}
		return offsets, nil
	}}, err
}

func (s *Service) asOf(group, text string, zone *time.Location) (target, error) {
	now := time.Now()
	at, err := when.Parse(text, now, zone)
	switch {
	case err != nil:
		return target{}, adminapi.Invalid("%v", err)
	case at.After(now):
		return target{}, adminapi.Invalid("%s has not come yet", when.Format(at))
	case now.Sub(at) > s.History.Retention:
		return target{}, adminapi.Conflict("positions are kept only as long as messages, back to %s", when.Format(now.Add(-s.History.Retention).In(zone)))
	}
	return target{
		words: "where it stood at " + when.Format(at),
		notes: []string{fmt.Sprintf("Positions are sampled every %v, so this may replay that much more.", s.History.Interval())},
		offsets: func(t *topics.Topic, _ []groups.QueueStatus) (map[int]int64, error) {
			return s.History.Stood(group, t.Name, at)
		},
	}, nil
}
