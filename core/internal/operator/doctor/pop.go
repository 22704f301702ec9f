package doctor

import (
	"fmt"
	"slices"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/consuming/consume"
	"github.com/tidemarkmq/tidemark/core/internal/consuming/groups"
	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/brief"
)

// stuckMessage reports the worst queue of a topic that is received by POP. A message that only waits for its retry is no fault, unless others wait for it.
func (e *exam) stuckMessage(g consume.GroupStatus, t groups.TopicStatus) {
	var (
		worst adminapi.Finding
		since time.Time
		count int
	)
	for _, q := range t.Queues {
		if f, began := e.stuckOn(g, t.Name, q); !began.IsZero() && e.now.Sub(began) >= e.stuck {
			if count++; count == 1 || f.Severity < worst.Severity || f.Severity == worst.Severity && began.Before(since) {
				worst, since = f, began
			}
		}
	}
	if count > 1 {
		worst.Problem += fmt.Sprintf("; %d queues are stuck in all", count)
	}
	if count > 0 {
		e.report(worst)
	}
}

// stuckOn gives a zero time if nothing on q is stuck.
func (e *exam) stuckOn(g consume.GroupStatus, topic string, q groups.QueueStatus) (f adminapi.Finding, since time.Time) {
	f = adminapi.Finding{Check: "stuck-message", Severity: adminapi.Warning, Group: g.Name, Topic: topic}
	s := q.Leases
	lease := s.LongestHeld
	switch {
	case lease != nil && e.now.Sub(consume.HeldSince(lease)) >= e.stuck:
		since = consume.HeldSince(lease)
		f.Problem = fmt.Sprintf("member %s has held offset %d of queue %d for %v", brief.Quote(g.Holder(lease)), lease.Offset, q.ID, e.now.Sub(since).Round(time.Second))
		f.Cure = "its listener is probably blocked on that message, or keeps failing it; if you stop the member, its messages go to the others"
	case s.Behind > 0 && s.Oldest != nil && len(g.Members) > 0:
		// It has been at the head of the queue, with somebody to take it, only since the last of these.
		lease, since = s.Oldest, latest(q.MovedAt, e.Store.Queue(topic, q.ID).TimeAt(s.Oldest.Offset), g.Members[0].Since)
		f.Problem = fmt.Sprintf("offset %d of queue %d has not been acknowledged for %v, and is at attempt %d", lease.Offset, q.ID, e.now.Sub(since).Round(time.Second), lease.Attempt)
		f.Cure = fmt.Sprintf("mend what fails it, or wait until it becomes a dead letter after attempt %d", e.Consumers.Settings.Get(g.Name).MaxRetries+1)
	default:
		return f, time.Time{}
	}
	if s.Behind > 0 {
		f.Problem += fmt.Sprintf(". Blocked behind earlier messages of their message groups: %d", s.Behind)
	}
	if s.Full {
		f.Severity, f.Problem = adminapi.Critical, f.Problem+", which is the limit, so the rest of the queue waits too"
	}
	if lease.Offset == q.Offset {
		f.Cure += fmt.Sprintf(". To skip it, preview \"broker reset %s --topic %s --queue %d --shift 1 --expect %d\"", shellWord(g.Name), shellWord(topic), q.ID, q.Offset)
	}
	f.Cure += fmt.Sprintf(". See it with: broker message --topic %s --queue %d --offset %d --limit 1", shellWord(topic), q.ID, lease.Offset)
	return f, since
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// handsFull reports whether the broker holds messages of a topic for a member. A push consumer asks for no more while it has many.
func handsFull(g consume.GroupStatus, topic string) bool {
	t, _ := g.Topic(topic)
	return slices.ContainsFunc(t.Queues, func(q groups.QueueStatus) bool { return q.Leases.Held > 0 })
}
