package consume

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/consuming/groups"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
)

// A hold keeps what a group has not read of a topic past retention. All that is stored of it is the policy's answer, as
// a length of time. What it covers follows from the group's positions, so it ends when they move on, however they do.

const (
	holdPrefix    = "hold/"
	dormantSuffix = "/dormant"
)

// holdKey names groups.Arrears: their topic, with dormantSuffix if they are not wanted.
type holdKey string

func keyOf(b groups.Arrears) holdKey {
	if b.Dormant.IsZero() {
		return holdKey(b.Topic)
	}
	return holdKey(b.Topic + dormantSuffix)
}

// verdict is a policy's answer, as it is stored.
type verdict struct {
	Policy   string        `json:"policy"`
	Settings string        `json:"settings"` // see Policies.Settings
	Extra    time.Duration `json:"extra"`    // how long past retention; 0 if it let go
	Reason   string        `json:"reason"`
}

type hold struct {
	verdict        // zero until a policy has answered
	edition uint64 // of the policies that answered
	failure string // why there was no answer, if the last round needed one
	warned  bool   // of that
	found   survey // by the last round
}

// Hold is what becomes of a group's unread messages on a topic, once some are near their retention or past it.
type Hold struct {
	Topic   string
	Dormant bool // it is for tags or filters that no member wants
	Policy  string
	Reason  string
	// Error is why the policy has not answered. Nothing expires by age until it has.
	Error string
	// Messages are the unread ones past retention that are still kept. Bytes is about their size, with the acknowledged ones between them.
	Messages, Bytes int64
	// Until is when the oldest goes, at the earliest. It is zero with an Error.
	Until time.Time
	// Expiring counts the unread messages that go within Notice.
	Expiring int64
	Notice   time.Duration
}

// holdsNow reads no file: it takes what the last round found, less what the group has read since.
func (g *group) holdsNow() (list []Hold) {
	if len(g.holds) == 0 {
		return nil
	}
	for _, b := range g.rules.AllArrears() {
		h := g.holds[keyOf(b)]
		if h == nil {
			continue
		}
		view := Hold{Topic: b.Topic, Dormant: !b.Dormant.IsZero(), Policy: h.Policy, Reason: h.Reason, Error: h.failure, Notice: notice(h.found.retention)}
		near := false
		for id, q := range h.found.queues {
			if unread, ok := b.Unread[id]; ok && unread.From < q.near {
				near = true
				if held := q.due - unread.From; held > 0 && (h.Extra > 0 || h.failure != "") {
					view.Messages, view.Bytes = view.Messages+g.rules.Left(b, id, q.due), view.Bytes+int64(float64(held)*q.size)
				}
				view.Expiring += g.rules.Left(b, id, q.expiring)
			}
		}
		if h.failure == "" {
			view.Until = h.found.until
		} else {
			view.Policy, view.Reason = g.service.Policies.ForTopic(g.name, b.Topic), ""
		}
		if near {
			list = append(list, view)
		}
	}
	return list
}

// saveHold has a hold's record go with the group's next entry. A nil one is deleted.
func (g *group) saveHold(key holdKey, v *verdict) {
	c := store.Change{Key: holdPrefix + g.name + "/" + string(key)}
	if v != nil {
		c.Value, _ = json.Marshal(v) // it has nothing that could fail
	}
	g.put(c)
}

func (s *Service) loadHolds() error {
	records, err := s.records(holdPrefix)
	for name, list := range records {
		g := s.loaded(name)
		g.holds = map[holdKey]*hold{}
		for _, r := range list {
			h := &hold{edition: s.Policies.Edition()}
			if err := json.Unmarshal(r.Value, &h.verdict); err != nil {
				return fmt.Errorf("group %s: the hold on %s: %w", name, strings.TrimSuffix(r.Key, dormantSuffix), err)
			}
			g.holds[holdKey(r.Key)] = h
		}
	}
	return err
}
