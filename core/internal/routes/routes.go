// Package routes is the name server: it says which brokers serve a topic.
package routes

import (
	"strings"

	"github.com/tidemarkmq/tidemark/core/internal/topics"
	"github.com/tidemarkmq/tidemark/internal/message"
)

// Broker is a broker as clients find it.
type Broker struct {
	Cluster string
	Name    string
	Address string // host:port, as clients should dial it
}

// Share is one broker's part of a topic.
type Share struct {
	Broker Broker
	topics.Config
}

// Table derives routes from the topics as they are now, so the two cannot disagree.
type Table struct {
	self   Broker
	topics *topics.Registry
}

// New returns the routes of one broker.
func New(self Broker, registry *topics.Registry) *Table {
	return &Table{self: self, topics: registry}
}

// Self returns this broker.
func (t *Table) Self() Broker { return t.self }

// Brokers returns every broker known.
func (t *Table) Brokers() []Broker { return []Broker{t.self} }

// Lookup returns a topic's route, or an error that wraps topics.ErrNotFound.
func (t *Table) Lookup(name string) ([]Share, error) {
	topic, err := t.topics.Find(name)
	switch {
	case err == nil:
		return []Share{{t.self, topic.Config}}, nil
	case Promised(name):
		return []Share{{t.self, topics.Config{Name: name, ReadQueues: 1, WriteQueues: 1, Perm: topics.ReadWrite}}}, nil
	default:
		return nil, err
	}
}

// Promised reports whether a topic is routed even before it exists. A group's
// retry topic is, because clients send heartbeats only to brokers that they know
// from a route: so a consumer reports at its start, even if its topic comes later.
func Promised(topic string) bool {
	group, ok := strings.CutPrefix(topic, message.RetryPrefix)
	return ok && message.CheckGroup(group) == nil
}

// Topics returns the names of the topics that exist, sorted.
func (t *Table) Topics() []string {
	all := t.topics.All()
	names := make([]string, len(all))
	for i, topic := range all {
		names[i] = topic.Name
	}
	return names
}
