package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// doubt marks a topic that was made while some of its groups could not be known.
// Until it is settled, every group is taken to be older than the topic. It is never changed in place.
type doubt struct {
	Since   time.Time `json:"since"`
	Brokers []string  `json:"brokers,omitempty"` // those yet to answer
	Blind   bool      `json:"blind,omitempty"`   // no name server answered, so there may be more
}

func (d *doubt) open() bool { return d.Blind || len(d.Brokers) > 0 }

func (d *doubt) whom() string {
	names := slices.Clone(d.Brokers[:min(len(d.Brokers), 8)])
	if more := len(d.Brokers) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("%d more brokers", more))
	}
	if d.Blind {
		names = append(names, "the name servers")
	}
	return strings.Join(names, ", ")
}

// Doubt says why any group that is new to a topic here must read it from its beginning, if it must.
func (m *Member) Doubt(topic string) string {
	if m == nil {
		return ""
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if d := m.doubts[topic]; d != nil {
		return fmt.Sprintf("%s could not be asked for the topic's groups when %s took it on, so replay is preferred to loss", d.whom(), m.self.Name)
	}
	return ""
}

func (m *Member) setDoubt(topic string, d doubt) (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if d.open() {
		if err = m.save(doubtPrefix+topic, d); err == nil {
			m.doubts[topic] = &d
		}
	} else if m.doubts[topic] != nil {
		if err = m.erase(doubtPrefix + topic); err == nil {
			delete(m.doubts, topic)
		}
	}
	return err
}

// settleDoubts asks again. sighted is true if a name server has just listed the brokers.
func (m *Member) settleDoubts(ctx context.Context, sighted bool) {
	m.mu.Lock()
	doubts := maps.Clone(m.doubts)
	m.mu.Unlock()
	if len(doubts) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, callPatience)
	defer cancel()
	brokers := m.known()
	owes := func(d *doubt, b broker) bool {
		return slices.Contains(d.Brokers, b.Name) || d.Blind && sighted && b.Cluster == m.self.Cluster
	}
	answered := make([]bool, len(brokers))
	each(brokers, func(i int, b broker) {
		var names []string
		for topic, d := range doubts {
			if owes(d, b) {
				names = append(names, topic)
			}
		}
		if len(names) > 0 {
			failure, refusal := m.learnFrom(ctx, b, names)
			answered[i] = failure == nil && refusal == nil
		}
	})
	for topic, d := range doubts {
		left := doubt{Since: d.Since, Blind: d.Blind && !sighted && len(m.outside()) > 0}
		for i, b := range brokers {
			if owes(d, b) && !answered[i] {
				left.Brokers = append(left.Brokers, b.Name)
			}
		}
		if m.Topics.Get(topic) == nil && time.Since(d.Since) > time.Minute {
			left = doubt{} // deleted since
		}
		if left.Blind != d.Blind || !slices.Equal(left.Brokers, d.Brokers) {
			_ = m.setDoubt(topic, left) // the doubt stays, and is looked at again
		}
	}
}
