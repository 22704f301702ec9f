package admin

import (
	"fmt"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/deciding/journal"
	"github.com/tidemarkmq/tidemark/core/internal/operator/doctor"
	"github.com/tidemarkmq/tidemark/core/internal/operator/history"
	"github.com/tidemarkmq/tidemark/core/internal/operator/inspect"
	"github.com/tidemarkmq/tidemark/core/internal/operator/resolve"
	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/config"
	"github.com/tidemarkmq/tidemark/internal/decision"
	"github.com/tidemarkmq/tidemark/internal/pattern"
)

func (a *API) overview(c *call) error { return c.reply(a.Reports.Overview(c.scope()), nil) }
func (a *API) policies(c *call) error { return c.reply(a.Reports.Policies(), nil) }
func (a *API) topics(c *call) error {
	return c.reply(adminapi.Topics{Topics: a.Reports.AllTopics(), Coverage: a.Cluster.Coverage()}, nil)
}
func (a *API) groups(c *call) error {
	if err := pattern.CheckFilter(c.text("group"), "group"); err != nil {
		return adminapi.Invalid("%v", err)
	}
	return c.reply(a.Cluster.Groups(c.Context(), c.text("group")), nil)
}
func (a *API) topic(c *call) error {
	topic, err := a.Reports.Topic(c.PathValue("topic"))
	topic.Coverage = a.Cluster.Coverage()
	return c.reply(topic, err)
}
func (a *API) group(c *call) error {
	return c.reply(a.Cluster.Group(c.Context(), c.PathValue("group")))
}
func (a *API) decision(c *call) error {
	return c.reply(a.Journal.GetVisible(c.PathValue("id"), c.scope().Has))
}

func (a *API) doctor(c *call) error {
	stuck := param(c, "stuck", config.ParseDuration, doctor.DefaultStuck)
	if c.bad != nil {
		return c.bad
	}
	report := a.Doctor.Examine(stuck)
	report.Coverage = a.Cluster.Coverage()
	return c.reply(report, nil)
}

// inScope narrows a query to what the token may see.
func (c *call) inScope(q journal.Query) journal.Query {
	if s := c.scope(); s != nil {
		q.Visible, q.VisibleGroups = s.Has, s.Groups
	}
	return q
}

func (c *call) selection() journal.Query {
	return c.inScope(journal.Query{Group: c.text("group"), Topic: c.text("topic"), Kind: decision.Kind(c.text("kind"))})
}

func (a *API) decisions(c *call) error {
	q := c.selection()
	q.Operation, q.Before, q.Limit = c.text("operation"), c.text("before"), param(c, "limit", number[int], 0)
	q.Since, q.Until = param(c, "since", moment, time.Time{}), param(c, "until", moment, time.Time{})
	q.ByOperation = param(c, "by", byOperation, false)
	if c.bad != nil {
		return c.bad
	}
	page, err := a.Journal.List(q)
	return c.reply(adminapi.Decisions{Decisions: page.Decisions, Next: page.Next, Coverage: a.Cluster.Coverage()}, err)
}

func byOperation(unit string) (bool, error) {
	if unit != "operation" && unit != "decision" {
		return false, fmt.Errorf("%.40q is neither decision nor operation", unit)
	}
	return unit == "operation", nil
}

func (a *API) follow(c *call) error {
	follower, err := a.Journal.Follow(c.selection())
	if err != nil {
		return err
	}
	defer follower.Close()
	for err = c.stream(adminapi.TraceEvent{}); err == nil; {
		var batch journal.Batch
		if batch, err = follower.Next(c.Context()); batch.Missed.Count > 0 {
			err = c.stream(adminapi.TraceEvent{Missed: batch.Missed.Count})
		}
		for i := 0; err == nil && i < len(batch.Decisions); i++ {
			err = c.stream(adminapi.TraceEvent{Decision: &batch.Decisions[i], More: i+1 < len(batch.Decisions)})
		}
	}
	return err
}

func (a *API) history(c *call) error {
	q := history.Query{
		Group: c.PathValue("group"), Topic: c.text("topic"), Queue: optional(c, "queue", number[int]),
		Since: param(c, "since", moment, time.Now().Add(-24*time.Hour)), Until: param(c, "until", moment, time.Time{}),
		Points: param(c, "points", number[int], history.DefaultPoints),
	}
	if c.bad != nil {
		return c.bad
	}
	if err := resolve.TopicOf(a.Consumers, c.scope(), q.Group, q.Topic); err != nil {
		return err
	}
	return c.reply(a.History.Chart(q))
}

func (a *API) messages(c *call) error {
	q := inspect.Query{
		Topic: c.text("topic"), ID: c.text("id"), Key: c.text("key"), Group: c.text("group"),
		Queue: optional(c, "queue", number[int]), Offset: optional(c, "offset", number[int64]),
		Limit: param(c, "limit", number[int], inspect.DefaultLimit),
		Scope: c.scope(), Contents: c.token.Role.Includes(config.RoleOperate),
	}
	if c.bad != nil {
		return c.bad
	}
	found, err := a.Messages.Find(q)
	found.Coverage = a.Cluster.Coverage()
	return c.reply(found, err)
}

func (a *API) preview(c *call) error {
	group, topic := c.PathValue("group"), c.text("topic")
	if err := resolve.TopicOf(a.Consumers, c.scope(), group, topic); err != nil {
		return err
	}
	return c.reply(a.Reports.Preview(c.Context(), group, topic, c.text("policy"), c.text("from")))
}

func (a *API) compare(c *call) error {
	var r adminapi.CompareRequest
	if err := c.decode(&r); err != nil {
		return err
	}
	if err := c.checkSelected(r.Group); err != nil {
		return err
	}
	policy, err := a.Reports.PolicyName(c.PathValue("policy"))
	if err != nil {
		return err
	}
	q := c.inScope(journal.Query{Group: r.Group, Topic: r.Topic, Kind: r.Kind, Since: r.Since, Limit: 1})
	if _, err := a.Journal.List(q); err != nil {
		return err // while it can still be a refusal
	}
	if err := c.stream(adminapi.CompareEvent{}); err != nil {
		return err
	}
	summary, err := a.Replayer.Compare(c.Context(), policy, q, func(d decision.Decision) error {
		return c.stream(adminapi.CompareEvent{Decision: &d})
	})
	last := adminapi.CompareEvent{Summary: &summary}
	if err != nil {
		last.Error = err.Error()
	}
	return c.stream(last)
}
