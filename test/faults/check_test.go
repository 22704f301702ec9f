package faults

import (
	"fmt"
	"slices"

	"github.com/tidemarkmq/tidemark/internal/decision"
)

// verdict is what check makes of a history.
type verdict struct {
	violations []string
	acked      int
	lost       []id // acknowledged, and gone as the mode allows
	expired    int  // acknowledged, and expired before anyone looked
}

func (v *verdict) fail(format string, args ...any) {
	v.violations = append(v.violations, fmt.Sprintf(format, args...))
}

func (h *history) check() verdict {
	var v verdict
	log := h.checkSights(&v)
	h.checkSends(&v, log)
	h.checkPromises(&v)
	for group, positions := range h.positions {
		for queue, position := range positions {
			h.checkGroup(&v, log, group, queue, position)
		}
	}
	return v
}

// checkSights returns the message at each place: everyone must have seen the same one there, and only there.
func (h *history) checkSights(v *verdict) map[place]id {
	log, places := map[place]id{}, map[id]place{}
	for _, s := range h.sights {
		switch {
		case !s.intact || h.sends[s.id] == nil || s.queue != s.id.queue():
			v.fail("changed: %s was given something that nobody sent at %v", s.reader, s.place)
		case s.id.kind() == rolledBack:
			v.fail("rolled back: %s was given %d at %v", s.reader, s.id, s.place)
		case !h.inDoubt(s.moment):
			if other, ok := log[s.place]; ok && other != s.id {
				v.fail("replaced: %v held %d and then %d", s.place, other, s.id)
			}
			if other, ok := places[s.id]; ok && other != s.place {
				v.fail("twice: %d is at %v and at %v", s.id, other, s.place)
			}
			log[s.place], places[s.id] = s.id, s.place
		}
	}
	return log
}

// checkSends wants every acknowledged message to have been read by the auditor in a later run.
func (h *history) checkSends(v *verdict, log map[place]id) {
	audited := map[id]sight{}
	for _, s := range h.sights {
		if s.reader == auditor {
			audited[s.id] = s
		}
	}
	var floors [queues][]floor
	for _, f := range h.floors {
		floors[f.queue] = append(floors[f.queue], f)
	}
	// passed returns the first sight of a min above p.
	passed := func(p place) (floor, bool) {
		i, _ := slices.BinarySearchFunc(floors[p.queue], p.offset+1, func(f floor, offset int64) int { return int(f.offset - offset) })
		if i == len(floors[p.queue]) {
			return floor{}, false
		}
		return floors[p.queue][i], true
	}
	named := map[place]bool{}
	var unplaced [queues][]id
	for n, s := range h.sends {
		if s.acked == nil || n.kind() == rolledBack {
			continue
		}
		v.acked++
		seen, ok := audited[n]
		told := place{n.queue(), s.offset}
		f, expired := passed(told)
		switch {
		case ok && n.kind() == plain && seen.place != told:
			v.fail("moved: %d was acknowledged at %v, and is at %v", n, told, seen.place)
		case n.kind() == plain && expired && f.at.Sub(s.began) < h.retention:
			v.fail("expired early: %d, after %v", n, f.at.Sub(s.began))
		case ok && seen.run > s.acked.run:
		case h.inDoubt(*s.acked) || h.recorded("", told, decision.Repair) && n.kind() == plain:
			v.lost = append(v.lost, n)
		case n.kind() == plain && expired:
			named[told] = true
			v.expired++
		case n.kind() == plain:
			v.fail("lost: %d was acknowledged at %v in run %d", n, told, s.acked.run)
		case !slices.ContainsFunc(h.sights, func(s sight) bool { return s.id == n && log[s.place] == n && s.run > h.sends[n].acked.run }):
			unplaced[n.queue()] = append(unplaced[n.queue()], n)
		}
	}
	// A delayed or committed message has no offset until it is seen. It may only be one of those that expired unaudited.
	for queue, ids := range unplaced {
		room := 0
		for p := (place{queue, 0}); p.offset < h.ends[queue]; p.offset++ {
			n, known := log[p]
			_, expired := passed(p)
			if !known && !expired && !h.recorded("", p, decision.Repair) {
				v.fail("hole: nobody was given %v", p)
			}
			if expired && !named[p] && (!known || slices.Contains(ids, n)) {
				room++
			}
		}
		if v.expired += len(ids); len(ids) > room {
			v.fail("never delivered: %d of the delayed or committed messages %v", len(ids)-room, ids)
		}
	}
}

// recorded reports whether a decision of one of the kinds says that the group will not be given p.
func (h *history) recorded(group string, p place, kinds ...decision.Kind) bool {
	return slices.ContainsFunc(h.decisions, func(d decision.Decision) bool {
		return d.Skipped != nil && d.Skipped.From <= p.offset && p.offset < d.Skipped.To &&
			concerns(d, group, p.queue) && slices.Contains(kinds, d.Kind)
	})
}

func concerns(d decision.Decision, group string, queue int) bool {
	return d.Group == group && d.Topic == topic && d.Queue != nil && *d.Queue == queue
}

func (h *history) decided(kind decision.Kind, group string, p place) bool {
	return slices.ContainsFunc(h.decisions, func(d decision.Decision) bool {
		return d.Kind == kind && concerns(d, group, p.queue) && d.To != nil && *d.To == p.offset
	})
}

func (h *history) checkPromises(v *verdict) {
	for _, p := range h.promises {
		if !h.decided(p.kind, p.group, p.place) {
			v.fail("not on record: the %s of %s at %v", p.kind, p.group, p.place)
		}
		if p.found != nil && *p.found != p.offset && (p.orAt == nil || *p.found != *p.orAt) &&
			(*p.found < p.offset && p.orAt == nil || !h.decided(decision.Expire, p.group, place{p.queue, *p.found})) {
			v.fail("forgotten: the %s of %s at %v; it is at %d", p.kind, p.group, p.place, *p.found)
		}
	}
}

// checkGroup wants the group to have been given each message between its start and its position.
// The tests' consumers never seek, so a commit's record is no excuse.
func (h *history) checkGroup(v *verdict, log map[place]id, group string, queue int, position int64) {
	var starts []int64
	for _, d := range h.decisions {
		if d.Kind == decision.Start && concerns(d, group, queue) && d.To != nil {
			starts = append(starts, *d.To)
		}
	}
	if len(starts) != 1 {
		v.fail("starts: %s has %v on queue %d", group, starts, queue)
		return
	}
	given := map[int64]bool{}
	for _, s := range h.sights {
		if n, known := log[s.place]; s.reader == group && s.queue == queue && (!known || n == s.id) {
			given[s.offset] = true
		}
	}
	for p := (place{queue, starts[0]}); p.offset < position; p.offset++ {
		if !given[p.offset] && !h.recorded(group, p, decision.Reset, decision.Expire, decision.Repair) {
			v.fail("passed unread: %s is at %d, and was never given %v", group, position, p)
		}
	}
}
