package groups

import (
	"math"

	"github.com/tidemarkmq/tidemark/core/internal/filter"
	"github.com/tidemarkmq/tidemark/internal/message"
)

// Selector picks the messages that a pull is given. It stays valid while the group changes.
type Selector struct {
	filter *filter.Filter // nil takes everything
	lanes  *laneSelector  // nil if the filter is all there is to it
}

// TakesAll reports whether every message is taken.
func (s Selector) TakesAll() bool { return s.lanes == nil && (s.filter == nil || s.filter.All()) }

// MayTake reports whether a message with this message.TagHash is worth reading.
func (s Selector) MayTake(tagHash uint32) bool { return s.filter.MayMatch(tagHash) }

// Takes reports whether the pull is given the message at offset.
func (s Selector) Takes(offset int64, p message.Properties) bool {
	return s.filter.Match(p) && (s.lanes == nil || s.lanes.takes(offset, p))
}

// laneSelector is a copy of a reading's positions.
type laneSelector struct {
	retry bool
	mine  laneSet
	// On the retry topic only: every lane, and the lanes of each other team that reads.
	all    laneSet
	rivals map[string]laneSet
}

type laneSet struct {
	from map[laneKey]int64
	sql  []*lane // only their immutable parts are used
}

func newLaneSet(lanes []*lane, at func(*lane) int64) laneSet {
	set := laneSet{from: make(map[laneKey]int64, len(lanes))}
	for _, l := range lanes {
		if l.index == dropped {
			continue
		}
		set.from[l.laneKey] = at(l)
		if l.sql != nil {
			set.sql = append(set.sql, l)
		}
	}
	return set
}

// find gives the lowest position among the lanes that a message belongs to.
func (s laneSet) find(source string, p message.Properties) (from int64, found bool) {
	from = math.MaxInt64
	if tag := p.Get(message.Tags); tag != nil {
		if at, ok := s.from[laneKey{Source: source, Tag: string(tag)}]; ok {
			from, found = at, true
		}
	}
	for _, l := range s.sql {
		if l.Source == source && l.sql.Match(p) {
			from, found = min(from, s.from[l.laneKey]), true
		}
	}
	if !found {
		from, found = s.from[laneKey{Source: source}]
	}
	return from, found
}

func (s *laneSelector) takes(offset int64, p message.Properties) bool {
	source := ""
	if s.retry {
		source = string(p.Get(message.RetryTopic))
		if _, theirs := s.rivals[string(p.Get(message.RetryTeam))].find(source, p); theirs {
			return false
		}
	}
	if from, found := s.mine.find(source, p); found {
		return offset >= from
	}
	// A retry that belongs to no lane at all goes to whoever comes by.
	_, taken := s.all.find(source, p)
	return !taken
}

// selector allocates only where lanes stand apart, so never for a group that has always agreed.
func (g *Group) selector(h *holder, f *filter.Filter, from, end int64) Selector {
	q, r := h.queue, h.reading
	s := Selector{filter: f}
	_, highest := r.span(q)
	ahead := from < highest && !h.seeking
	divided := q.topic.retry && r.team != nil && (len(g.teams) > 1 || len(r.lanes) < len(q.topic.lanes))
	if from >= end || !ahead && !divided {
		return s
	}
	anywhere := func(*lane) int64 { return 0 }
	at := func(l *lane) int64 { return r.at(q, l) }
	if h.seeking {
		at = anywhere
	}
	s.lanes = &laneSelector{retry: q.topic.retry, mine: newLaneSet(r.lanes, at)}
	if divided {
		s.lanes.all, s.lanes.rivals = newLaneSet(q.topic.lanes, anywhere), map[string]laneSet{}
		for _, t := range g.teams {
			if other := t.readings[q.topic.name]; t != r.team && other != nil && !other.standby {
				s.lanes.rivals[t.wants.key] = newLaneSet(other.lanes, anywhere)
			}
		}
	}
	return s
}
