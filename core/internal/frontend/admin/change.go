package admin

import (
	"context"

	"go.opentelemetry.io/otel/propagation"

	"github.com/tidemarkmq/tidemark/internal/adminapi"
)

// traced is the call's context, within the trace that its traceparent header names. A malformed one is ignored, as W3C asks.
func (c *call) traced() context.Context {
	return propagation.TraceContext{}.Extract(c.Context(), propagation.HeaderCarrier(c.Header))
}

// audit logs who asked for a change, and how it ended. A change of positions is in the journal as well.
func (a *API) audit(c *call, executed bool, err error, details ...any) {
	if !executed {
		return
	}
	details = append([]any{"by", c.actor(), "path", c.URL.Path}, details...)
	if err != nil {
		a.Logger.Warn("an operator's change failed", append(details, "error", err)...)
	} else {
		a.Logger.Info("an operator made a change", details...)
	}
}

func (a *API) replyPlan(c *call, execute bool, plan adminapi.Plan, err error) error {
	a.audit(c, execute, err, "target", plan.Target, "operation", plan.Operation)
	return c.reply(plan, err)
}

func (a *API) reset(c *call) error {
	var r adminapi.ResetRequest
	if err := c.decode(&r); err != nil {
		return err
	}
	plan, err := a.Cluster.Reset(c.traced(), c.PathValue("group"), r, c.actor())
	return a.replyPlan(c, r.Execute, plan, err)
}

func (a *API) undo(c *call) error {
	var r adminapi.Confirm
	if err := c.decode(&r); err != nil {
		return err
	}
	plan, err := a.Cluster.Undo(c.traced(), c.PathValue("id"), r.Execute, c.actor())
	return a.replyPlan(c, r.Execute, plan, err)
}

func (a *API) deleteGroup(c *call) error {
	var r adminapi.Confirm
	if err := c.decode(&r); err != nil {
		return err
	}
	plan, err := a.Cluster.Delete(c.traced(), c.PathValue("group"), r.Execute, c.actor())
	return a.replyPlan(c, r.Execute, plan, err)
}

func (a *API) forgetPart(c *call) error {
	var r adminapi.ForgetRequest
	if err := c.decode(&r); err != nil {
		return err
	}
	plan, err := a.Cluster.ForgetPart(c.traced(), c.PathValue("group"), r, c.actor())
	return a.replyPlan(c, r.Execute, plan, err)
}

func (a *API) apply(c *call) error {
	if err := c.noOptions(); err != nil {
		return err
	}
	plan, err := a.Cluster.Apply(c.traced(), c.PathValue("id"), c.actor())
	return a.replyPlan(c, !plan.Repeated, plan, err)
}

func (a *API) deleteTopic(c *call) error {
	var r adminapi.Confirm
	if err := c.decode(&r); err != nil {
		return err
	}
	topic, err := a.Reports.Topic(c.PathValue("topic"))
	switch {
	case err != nil:
	case topic.Kind == adminapi.SystemTopic:
		err = adminapi.Conflict("%s is the broker's own topic, and cannot be deleted", topic.Name)
	case r.Execute:
		err = a.Consumers.DeleteTopic(topic.Name, c.actor())
	}
	a.audit(c, r.Execute, err, "messages", topic.Messages)
	within := a.Reports.Rules.Settings().EraseWithin
	d := adminapi.TopicDeletion{Topic: topic, Executed: r.Execute, EraseWithinSeconds: int64(within.Seconds())}
	if err == nil {
		d.KeptBy, d.Unreached = a.Cluster.Keepers(c.Context(), topic.Name)
	}
	return c.reply(d, err)
}

func (a *API) resend(c *call) error {
	var r adminapi.ResendRequest
	if err := c.decode(&r); err != nil {
		return err
	}
	result, err := a.Messages.Resend(c.PathValue("group"), r)
	a.audit(c, r.Execute, err, "messages", result.Messages)
	result.Coverage = a.Cluster.Coverage()
	return c.reply(result, err)
}

func (a *API) recheck(c *call) error {
	var r adminapi.RecheckRequest
	if err := c.decode(&r); err != nil {
		return err
	}
	result, err := a.Messages.Recheck(r)
	a.audit(c, r.Execute, err, "transactions", result.Transactions)
	return c.reply(result, err)
}

func (a *API) previewReload(c *call) error {
	preview, err := a.PreviewReload(c.Context())
	if err != nil {
		return adminapi.Conflict("%v", err)
	}
	return c.reply(preview, nil)
}

func (a *API) reload(c *call) error {
	if err := c.noOptions(); err != nil {
		return err
	}
	done, err := a.Reload(c.Context())
	if a.audit(c, true, err); err != nil && len(done.Deletions) > 0 {
		return adminapi.Conflict("%v; the leader has reloaded, and %s; the journal has every such topic", err, done.Deletions[0])
	} else if err != nil {
		return adminapi.Conflict("%v", err)
	}
	answer := a.Reports.Policies()
	answer.Reloaded = done
	return c.reply(answer, nil)
}

func (a *API) forgetBroker(c *call) error {
	if err := c.noOptions(); err != nil {
		return err
	}
	result, err := a.Cluster.Forget(c.Context(), c.PathValue("broker"))
	a.audit(c, true, err)
	return c.reply(result, err)
}
