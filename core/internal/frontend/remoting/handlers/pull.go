package handlers

import (
	"errors"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/broker"
	"github.com/tidemarkmq/tidemark/core/internal/consuming/consume"
	"github.com/tidemarkmq/tidemark/core/internal/consuming/groups"
	"github.com/tidemarkmq/tidemark/core/internal/frontend/remoting/transport"
	"github.com/tidemarkmq/tidemark/internal/message"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

func (h *Handlers) pull(c caller, req *transport.Request) error {
	r := req.Read()
	flags := r.Int("sysFlag")
	pull := consume.PullRequest{
		Group: r.Name("consumerGroup"),
		Pull: groups.Pull{
			Topic: r.Name("topic"), Queue: r.Int("queueId"), Offset: r.Int64("queueOffset"), Commit: -1,
			Lite: req.Code == remoting.LitePullMessage || flags&remoting.PullLite != 0,
		},
		MaxMessages: r.Int("maxMsgNums"),
		MaxBytes:    r.OptionalInt("maxMsgBytes", 0),
		Memory:      consume.Memory{Tab: c.conn.Memory()},
	}
	pull.Probed = c.conn.probed[groups.QueueRef{Topic: pull.Topic, Queue: pull.Queue}]
	if flags&remoting.PullCommit != 0 {
		pull.Commit = r.OptionalInt64("commitOffset", -1)
	}
	if flags&remoting.PullSuspend != 0 {
		millis := r.OptionalInt64("suspendTimeoutMillis", 0)
		pull.Wait = time.Duration(min(max(millis, 0), consume.MaxPullWait.Milliseconds())) * time.Millisecond
	}
	if err := r.Err(); err != nil {
		return err
	}
	var expression *broker.Expression
	if flags&remoting.PullSubscription != 0 {
		expression = &broker.Expression{Type: r.OptionalName("expressionType"), Text: r.OptionalName("subscription")}
	}
	var d *delivery
	if n := len(c.conn.spare); n > 0 {
		d, c.conn.spare = c.conn.spare[n-1], c.conn.spare[:n-1]
	} else {
		d = &delivery{conn: c.conn}
	}
	d.request, d.code, d.pull = req, req.Code, broker.Pull{Delivery: d, Request: pull}
	return c.Pull(&d.pull, expression)
}

// delivery builds the reply to one pull. A connection reuses them.
type delivery struct {
	conn     *connection
	pull     broker.Pull
	code     remoting.Code
	request  *transport.Request // nil once it is held
	held     transport.Pending
	body     *transport.Buffer
	messages int // in body
}

func (d *delivery) Size() (messages, bytes int) {
	if d.body == nil {
		return 0, 0
	}
	return d.messages, len(d.body.B)
}

const maxSpareDeliveries = 64

func (d *delivery) Add(m *message.Stored) {
	if d.body == nil {
		d.body = transport.NewBufferFor(len(m.Body) + len(m.Properties))
	}
	d.body.B = remoting.AppendRecord(d.body.B, m, d.conn.handlers.StoreHost)
	d.messages++
}

func (d *delivery) Discard() {
	if d.body != nil {
		d.body.Release()
		d.body, d.messages = nil, 0
	}
}

func (d *delivery) Hold() (ok bool) {
	if d.held, ok = d.request.Hold(); ok {
		d.request = nil
	}
	return ok
}

var pullCodes = [...]remoting.Code{
	consume.Found:   remoting.Success,
	consume.Nothing: remoting.PullNotFound,
	consume.Skipped: remoting.PullRetryImmediately,
	consume.Moved:   remoting.PullOffsetMoved,
}

func (d *delivery) Done(out consume.Outcome, err error) {
	// Go reads a missing nextBeginOffset as 0, so every outcome has all four.
	fields := [...]remoting.Field{
		remoting.Int("nextBeginOffset", out.Next), remoting.Int("minOffset", out.Min),
		remoting.Int("maxOffset", out.Max), remoting.Int("suggestWhichBrokerId", remoting.MasterID),
	}
	if d.body == nil && err == nil {
		d.body = transport.NewBuffer()
	}
	if errors.Is(err, message.ErrBadName) { // to Apache, a group that it could not create
		err = remoting.Errorf(remoting.GroupNotExist, "%v", err)
	}
	switch {
	case err != nil && d.request != nil:
		d.conn.fail(d.request, d.code, err)
	case err != nil:
		d.conn.fail(d.held, d.code, err)
	case d.request != nil:
		d.request.ReplyBuffer(pullCodes[out.Status], d.body, fields[:]...)
	default:
		d.held.ReplyBuffer(pullCodes[out.Status], d.body, fields[:]...)
	}
	*d = delivery{conn: d.conn}
	if len(d.conn.spare) < maxSpareDeliveries {
		d.conn.spare = append(d.conn.spare, d)
	}
}
