package resets

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidemarkmq/tidemark/core/internal/consuming/consume"
	"github.com/tidemarkmq/tidemark/core/internal/consuming/groups"
	"github.com/tidemarkmq/tidemark/core/internal/operator/resolve"
	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/brief"
)

// Delete plans to remove a group's positions and settings. Its retries and dead letters stay.
func (s *Service) Delete(group string) (Order, error) {
	g, err := resolve.Group(s.Consumers, group)
	if err != nil {
		return Order{}, err
	}
	o := Order{Group: group, Target: "no position", Drop: &Drop{}}
	o.Notes = []string{"Its settings go too, and undo brings back only the positions. Its retry and dead-letter topics stay."}
	if len(g.Members) > 0 {
		o.Notes = append(o.Notes, "The group is running: its members will start again as a new group would.")
	}
	o.Steps = o.Drop.steps(g.Status)
	return o, nil
}

// Forget plans to drop a topic, or a lane of one, that no member of the group wants.
func (s *Service) Forget(group string, r adminapi.ForgetRequest) (Order, error) {
	g, err := resolve.Group(s.Consumers, group)
	if err != nil {
		return Order{}, err
	}
	t, subscribed := g.Topic(r.Topic)
	switch {
	case r.Topic == "":
		return Order{}, adminapi.About(adminapi.Invalid("name a topic to forget"), "topic")
	case r.Tag != "" && r.SQL != "":
		return Order{}, adminapi.About(adminapi.Invalid("name one lane, by either its tag or its filter"), "tag", "sql")
	case r.Source != "" && r.Tag == "" && r.SQL == "":
		return Order{}, adminapi.About(adminapi.Invalid("a source is part of a lane's name, and needs its tag or its filter"), "tag", "sql")
	case !subscribed:
		return Order{}, adminapi.NotFound("group %s has not subscribed to %.150q", group, r.Topic)
	}
	drop, what := &Drop{Topic: t.Name}, "topic "+t.Name
	if r.Tag != "" || r.SQL != "" {
		if drop.Lane, err = findLane(t, r); err != nil {
			return Order{}, err
		}
		what = fmt.Sprintf("the lane %s of %s", brief.Quote(drop.Lane), t.Name)
	}
	o := Order{Group: group, Target: "no position for " + what, Drop: drop, Steps: drop.steps(g.Status)}
	o.Notes = []string{"A member that wants it later starts as if the group never had."}
	o.Reason, err = withNote("had the group forget "+what, r.Note)
	return o, err
}

func findLane(t groups.TopicStatus, r adminapi.ForgetRequest) (string, error) {
	if r.Tag = strings.TrimSpace(r.Tag); r.Tag == "*" {
		r.Tag = ""
	}
	var known []string
	for _, l := range consume.Lanes(t) {
		if l.Source == r.Source && l.Tag == r.Tag && strings.TrimSpace(l.SQL) == strings.TrimSpace(r.SQL) {
			return l.Name, nil
		}
		known = append(known, brief.Quote(l.Name))
	}
	return "", adminapi.NotFound("the group has no such lane on %s; it has %s", t.Name, brief.List(known, ", ", 16))
}

// queues yields those on which d removes a position.
func (d *Drop) queues(g groups.Status, visit func(topic string, q groups.QueueStatus)) {
	for _, t := range g.Topics {
		for _, q := range t.Queues {
			if q.Started && (d.Topic == "" || d.Topic == t.Name) {
				visit(t.Name, q)
			}
		}
	}
}

func (d *Drop) steps(g groups.Status) (steps []Step) {
	d.queues(g, func(topic string, q groups.QueueStatus) { steps = append(steps, newStep(topic, q, stay)) })
	return steps
}

// dropEffects gives up all from where a lane stands, so messages that arrive after the preview are no reason to refuse.
func (o Order) dropEffects(g groups.Status) (effects []effect, err error) {
	if err := o.Drop.checkUnwanted(consume.GroupStatus{Status: g}); err != nil {
		return nil, err
	}
	shown := map[groups.QueueRef]map[string]int64{}
	for _, s := range o.Steps {
		shown[groups.QueueRef{Topic: s.Topic, Queue: s.Queue}] = s.Shown
	}
	o.Drop.queues(g, func(topic string, q groups.QueueStatus) {
		e := Step{Topic: topic, Queue: q.ID, Shown: shown[groups.QueueRef{Topic: topic, Queue: q.ID}]}.on(q)
		for i, l := range e.legs {
			if o.Drop.Lane == "" || o.Drop.Lane == l.Name {
				e.legs[i].to, e.legs[i].fate = q.Max, dropped
			}
		}
		effects = append(effects, e)
	})
	for _, e := range effects {
		if err := e.check(); err != nil {
			return nil, err
		}
	}
	return effects, nil
}

func (d *Drop) checkUnwanted(g consume.GroupStatus) error {
	if d.Topic == "" {
		return nil
	}
	t, subscribed := g.Topic(d.Topic)
	dormant, what := t.Dormant, d.Topic
	if d.Lane != "" {
		lanes := consume.Lanes(t)
		i := slices.IndexFunc(lanes, func(l groups.LaneStatus) bool { return l.Name == d.Lane })
		subscribed, dormant, what = i >= 0, i >= 0 && lanes[i].Dormant, fmt.Sprintf("the lane %s of %s", brief.Quote(d.Lane), d.Topic)
	}
	switch {
	case !subscribed:
		return adminapi.Conflict("group %s no longer has %s", g.Name, what)
	case !dormant:
		return adminapi.Conflict("group %s wants %s, or did when it last ran; only what is dormant can be forgotten", g.Name, what)
	}
	return nil
}
