package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidemarkmq/tidemark/internal/pause"
	"github.com/tidemarkmq/tidemark/internal/remoteadmin"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

const (
	pollInterval = 500 * time.Millisecond
	// routePatience covers one lost registration, which a broker repeats after 30 s.
	routePatience = 45 * time.Second
	// reportInterval is how often a long wait says what it is for.
	reportInterval = 5 * time.Second
)

// Execute returns once the old queues have had no write for Wait, and every orderly group has read them to the end.
func (m *Move) Execute(ctx context.Context) error {
	// Order runs through both sides, so a move the other way must end before this one begins.
	if err := m.release(ctx, !m.Back, m.To, m.From, true); err != nil {
		return err
	}
	if !m.Swapped {
		for _, step := range []func(context.Context) error{m.openForReading, m.hold, m.swap} {
			if err := step(ctx); err != nil {
				return err
			}
		}
	}
	return m.release(ctx, m.Back, m.From, m.To, false)
}

func (m *Move) say(format string, args ...any) { m.Progress(fmt.Sprintf(format, args...)) }

// openForReading lets consumers find the new queues while they are empty: a broadcast consumer starts at a queue's end.
func (m *Move) openForReading(ctx context.Context) error {
	var groups []string
	for _, r := range m.Readers {
		if r.Kind != Broadcast && r.Kind != Ignored {
			groups = append(groups, r.Group)
		}
	}
	if err := m.tidemark.Anchor(ctx, m.Topic, groups); err != nil {
		return err
	}
	if err := m.permit(ctx, m.To, remoting.PermRead, 0); err != nil {
		return err
	}
	if err := m.awaitRoutes(ctx, m.To, remoting.PermRead, remoting.PermRead); err != nil {
		return err
	}
	m.say("The queues on %s can be read. Waiting %s for consumers to find them.", list(m.To), m.Wait)
	pause.For(ctx, m.Wait)
	return context.Cause(ctx)
}

// swap opens before it closes, so that producers always have a queue. One that looks in
// between sees twice the queues, and a key's number modulo their count names the same one on either side.
func (m *Move) swap(ctx context.Context) error {
	// An interruption must not leave both sides open. Each call has its own limit.
	whole := context.WithoutCancel(ctx)
	if err := m.permit(whole, m.To, readWrite, 0); err != nil {
		return err
	}
	if err := m.permit(whole, m.From, 0, remoting.PermWrite); err != nil {
		return fmt.Errorf("both sides take writes now: %w", err)
	}
	m.Swapped = true
	if err := m.awaitRoutes(ctx, m.To, readWrite, readWrite); err != nil {
		return err
	}
	if err := m.awaitRoutes(ctx, m.From, remoting.PermWrite, 0); err != nil {
		return err
	}
	m.say("Producers are now sent to %s.", list(m.To))
	return nil
}

// permit changes the topic's permissions on all of the shares at once. It does so in each
// broker's own table: a name server's wipeWritePerm would be undone by the broker's next start.
func (m *Move) permit(ctx context.Context, shares []Share, add, remove int) error {
	errs := make([]error, len(shares))
	var calls sync.WaitGroup
	for i := range shares {
		s := &shares[i]
		s.topic.Perm = s.topic.Perm&^remove | add
		var set map[string]string
		if s.broker == m.tidemark.Broker {
			set = map[string]string{fromAttribute: strings.Join(Names(m.apache), ";")}
			// Unlike Apache, Tidemark enforces the permission, and would fail the producers that have an
			// old route. With no write queues it leaves the routes all the same, and still takes their sends.
			if remove&remoting.PermWrite != 0 {
				s.topic.Perm, s.topic.WriteQueues = s.topic.Perm|remoting.PermWrite, 0
			}
		}
		calls.Go(func() { errs[i] = s.broker.PutTopic(ctx, s.topic, set) })
	}
	calls.Wait()
	return errors.Join(errs...)
}

// awaitRoutes waits until every name server shows the shares with those bits of mask that are in want.
func (m *Move) awaitRoutes(ctx context.Context, shares []Share, mask, want int) error {
	for deadline := time.Now().Add(routePatience); ; {
		routes, err := m.cluster.Routes(ctx, m.Topic)
		if err != nil {
			return err
		}
		var late error
		for i, route := range routes {
			for _, s := range shares {
				if !slices.ContainsFunc(route.Queues, func(q remoting.QueueData) bool { return q.BrokerName == s.Broker && offered(q)&mask == want }) {
					late = fmt.Errorf("after %s the name server at %s does not show the change to %s on %s; check that the broker registers there, and its brokerPermission",
						routePatience, m.cluster.NameServers[i].Address, m.Topic, s.Broker)
				}
			}
		}
		if late == nil || time.Now().After(deadline) {
			return late
		}
		if !pause.For(ctx, pollInterval) {
			return context.Cause(ctx)
		}
	}
}

// offered gives the permissions that clients can use.
func offered(q remoting.QueueData) int {
	if q.WriteQueues == 0 {
		return q.Perm &^ remoting.PermWrite
	}
	return q.Perm
}

// awaitQuiet measures that writes have stopped. Permissions prove nothing: Apache takes a send from any producer with an old route.
func (m *Move) awaitQuiet(ctx context.Context, shares []Share) error {
	m.say("Waiting until %s has had no write to the topic for %s.", list(shares), m.Wait)
	seen, since, told := int64(-1), time.Now(), time.Now()
	for {
		asked := time.Now()
		written, err := written(ctx, m.Topic, shares)
		if err != nil {
			return err
		}
		switch {
		case written == seen && asked.Sub(since) >= m.Wait:
			m.say("Writes to %s have stopped.", list(shares))
			return nil
		case written != seen:
			if seen >= 0 && time.Since(told) > reportInterval {
				m.say("Messages still arrive on %s, from producers with an old route or as delays fall due.", list(shares))
				told = time.Now()
			}
			seen, since = written, time.Now()
		}
		if !pause.For(ctx, min(pollInterval, m.Wait)) {
			return context.Cause(ctx)
		}
	}
}

func written(ctx context.Context, topic string, shares []Share) (sum int64, err error) {
	for _, s := range shares {
		n, err := s.broker.Written(ctx, topic)
		if err != nil {
			return 0, err
		}
		sum += n
	}
	return sum, nil
}

func list(shares []Share) string { return strings.Join(Names(shares), ", ") }

func groupOn(ctx context.Context, b *remoteadmin.Broker, name string) (remoteadmin.Group, error) {
	groups, err := b.Groups(ctx)
	if g, ok := groups[name]; ok {
		return g, nil
	}
	return remoteadmin.NewGroup(name), err
}
