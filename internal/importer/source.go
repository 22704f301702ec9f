// Package importer copies topics, groups and users from Apache RocketMQ to a Tidemark.
// It reads all of a Source, makes a Plan of what is missing, and only then changes anything.
package importer

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemarkmq/tidemark/internal/message"
	"github.com/tidemarkmq/tidemark/internal/remoteadmin"
)

// Source is what one or more Apache brokers have.
type Source struct {
	topics  map[string]remoteadmin.Topic // with the queues of all brokers together
	own     map[string]bool              // Apache's own among them
	groups  map[string]remoteadmin.Group
	pop     map[string]bool
	readers map[string][]string // by topic; nil if that is not known
	users   map[string]user
	rights  map[string]json.RawMessage // by subject
	notes   []string
}

func newSource() *Source {
	return &Source{
		topics: map[string]remoteadmin.Topic{}, own: map[string]bool{}, groups: map[string]remoteadmin.Group{},
		pop: map[string]bool{}, users: map[string]user{}, rights: map[string]json.RawMessage{},
	}
}

func (s *Source) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(s.notes, text) {
		s.notes = append(s.notes, text)
	}
}

// addTopics takes one broker's. The queues that producers write keep their count, so that keys keep their order.
func (s *Source) addTopics(topics map[string]remoteadmin.Topic, names ...string) {
	for name, is := range remoteadmin.OwnTopics(topics, names...) {
		s.own[name] = s.own[name] || is
	}
	for name, t := range topics {
		switch sum, seen := s.topics[name]; {
		case !seen, t.Writable() && !sum.Writable():
			s.topics[name] = t
		case t.Writable() == sum.Writable():
			sum.ReadQueues, sum.WriteQueues, sum.Perm = sum.ReadQueues+t.ReadQueues, sum.WriteQueues+t.WriteQueues, sum.Perm|t.Perm
			s.topics[name] = sum
		}
	}
}

func (s *Source) addGroups(where string, groups map[string]remoteadmin.Group) {
	for name, g := range groups {
		if first, seen := s.groups[name]; !seen {
			s.groups[name] = g
		} else if !first.SameSettings(g) && !remoteadmin.OwnGroup(name) {
			s.note("Group %s has other settings in %s; the first ones found are used.", name, where)
		}
	}
}

// FromCluster reads the running brokers.
func FromCluster(ctx context.Context, cluster *remoteadmin.Cluster) (*Source, error) {
	if len(cluster.Brokers) == 0 {
		return nil, fmt.Errorf("the name server at %s lists no Apache broker", cluster.NameServers[0].Address)
	}
	s := newSource()
	s.readers = map[string][]string{}
	for _, b := range cluster.Brokers {
		if err := s.addBroker(ctx, b); err != nil {
			return nil, err
		}
		if err := s.addUsers(ctx, b); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *Source) addBroker(ctx context.Context, b *remoteadmin.Broker) error {
	topics, err := b.Topics(ctx)
	if err != nil {
		return err
	}
	groups, err := b.Groups(ctx)
	if err != nil {
		return err
	}
	pop, err := b.PopGroups(ctx, topics, groups)
	if err != nil {
		return err
	}
	s.addTopics(topics, b.Name, b.Cluster)
	s.addGroups(b.Name, groups)
	broadcast := map[string]bool{}
	for name := range groups {
		if remoteadmin.OwnGroup(name) {
			continue
		}
		members, err := b.Members(ctx, name)
		if err != nil {
			return err
		}
		s.pop[name], broadcast[name] = s.pop[name] || pop[name] || members.Pop(), members.Broadcast()
	}
	for name := range topics {
		if s.own[name] || strings.HasPrefix(name, message.RetryPrefix) || message.CheckTopic(name) != nil {
			continue
		}
		readers, err := b.Readers(ctx, name)
		if err != nil {
			return err
		}
		s.readers[name] = append(s.readers[name], slices.DeleteFunc(readers, func(g string) bool { return broadcast[g] })...)
	}
	return nil
}

func (s *Source) mark() string {
	if s.readers == nil {
		return message.ImportedBlind
	}
	return message.ImportedKnown
}
