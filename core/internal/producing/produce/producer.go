// Package produce checks what producers send, and turns it into entries of the
// log: at once, parked until a time, or parked until a transaction ends. It also
// takes back what consumers failed, as retries and dead letters.
package produce

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"

	"github.com/tidemarkmq/tidemark/core/internal/catalog/groupconfig"
	"github.com/tidemarkmq/tidemark/core/internal/catalog/topics"
	"github.com/tidemarkmq/tidemark/core/internal/producing/delays"
	"github.com/tidemarkmq/tidemark/core/internal/producing/transactions"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
	"github.com/tidemarkmq/tidemark/internal/message"
)

// ErrIllegal is wrapped by each refusal of a message's content. Refusals of its
// topic or queue wrap the errors of package topics, or message.ErrBadName.
var ErrIllegal = errors.New("illegal message")

// MaxBatch is the most messages in one batch.
const MaxBatch = 65_536

// Options configure a Producer. The parts are required; any other zero value means the default.
type Options struct {
	Store        *store.Store
	Topics       *topics.Registry
	Settings     *groupconfig.Registry
	Delays       *delays.Scheduler
	Transactions *transactions.Manager

	PrepareTopic func(topics.Config) error // optional: see topics.Registry.AutoCreate

	Cluster string // DefaultCluster
	MaxBody int    // of a message, or of a whole batch: 4 MiB
}

// Producer is the way into the log for every message that a client sends. It is
// safe for concurrent use.
type Producer struct {
	opts   Options
	ids    *uniqueKeys
	drafts sync.Pool
}

// New returns a Producer.
func New(o Options) *Producer {
	o.Cluster = cmp.Or(o.Cluster, "DefaultCluster")
	o.MaxBody = cmp.Or(o.MaxBody, 4<<20)
	p := &Producer{opts: o, ids: newUniqueKeys()}
	p.drafts.New = func() any { return &Draft{producer: p} }
	return p
}

// Request is a send. Nothing that it refers to is changed, or kept in the log.
type Request struct {
	// Message is what was sent. A negative Queue lets the broker choose.
	message.Message
	// Batch, if not nil, holds the Flag, Properties and Body of several messages
	// that share the rest of Message.
	Batch []message.Message

	// Template, TemplateQueues and Creator say how to create the topic if there is none.
	Template       string
	TemplateQueues int
	Creator        topics.Creator
	Preparer       TopicPreparer // if not nil, it takes the place of Options.PrepareTopic

	// Group is the sender's producer group.
	Group []byte
	// Owner is the user who signed the send, and is empty while the ACL is off.
	Owner string

	// Consumer matters only in a send to a retry topic.
	Consumer Consumer
}

// TopicPreparer comes before a send creates its topic, and may stop it.
type TopicPreparer interface {
	PrepareTopic(topics.Config) error
}

// Prepare checks a send, and creates its topic if need be. The caller must Store
// or Discard the draft. A plain send to a topic that exists allocates nothing.
func (p *Producer) Prepare(r *Request) (*Draft, error) {
	d := p.drafts.Get().(*Draft)
	var err error
	switch {
	case r.Batch != nil:
		err = p.prepareBatch(d, r)
	case strings.HasPrefix(r.Topic, message.RetryPrefix):
		err = p.prepareRetry(d, r)
	default:
		err = p.prepareOne(d, r)
	}
	if err != nil {
		d.Discard()
		return nil, err
	}
	return d, nil
}

func (p *Producer) prepareOne(d *Draft, r *Request) error {
	if err := p.checkContent(&r.Message); err != nil {
		return err
	}
	var k known
	k.read(r.Properties)
	due, err := p.dueTime(&k)
	if err != nil {
		return err
	}
	// Clients before 4.6.1 leave TRAN_MSG on a committed message when they send it back.
	half := k.asksForTransaction(r.Group) && (r.Reconsumed == 0 || due.level == 0)
	if half {
		if err := checkHalf(&k, due); err != nil {
			return err
		}
	}
	m := r.Message
	queue, err := p.route(r, &m)
	if err != nil {
		return err
	}
	if d.Half = half; !half {
		m.SysFlag &^= message.SysTransaction // clients set it for a spent TRAN_MSG too
	}
	d.describe(&m, &k, due, r.Owner)
	if err := checkProperties(d.properties); err != nil {
		return err
	}
	d.add(&m, &k, queue)
	return nil
}

func checkHalf(k *known, due due) error {
	const maxGroup = 255 // as in Java clients
	switch {
	case k.group == nil:
		return fmt.Errorf("%w: a transactional message must name its producer group in %s", ErrIllegal, message.ProducerGroup)
	case len(k.group) > maxGroup:
		return fmt.Errorf("%w: the producer group's name has %d bytes, and the limit is %d", ErrIllegal, len(k.group), maxGroup)
	case due.at != 0:
		return fmt.Errorf("%w: a transactional message cannot be delayed", ErrIllegal)
	}
	return nil
}

func (p *Producer) prepareBatch(d *Draft, r *Request) error {
	switch {
	case len(r.Batch) == 0 || len(r.Batch) > MaxBatch:
		return fmt.Errorf("%w: a batch holds 1 to %d messages, and this one has %d", ErrIllegal, MaxBatch, len(r.Batch))
	case len(r.Body) > p.opts.MaxBody:
		return fmt.Errorf("%w: the batch has %d bytes, and the limit is %d", ErrIllegal, len(r.Body), p.opts.MaxBody)
	case strings.HasPrefix(r.Topic, message.RetryPrefix):
		return fmt.Errorf("%w: a batch cannot go to a retry topic", ErrIllegal)
	}
	var k known
	k.read(r.Properties)
	if err := p.checkUnparked(&k, r.Group); err != nil {
		return err
	}
	d.UniqueKey = append(d.UniqueKey, k.uniqueKey...)
	m := r.Message
	queue, err := p.route(r, &m)
	if err != nil {
		return err
	}
	d.Queue = m.Queue
	m.SysFlag &^= message.SysTransaction
	for i := range r.Batch {
		item := &r.Batch[i]
		m.Flag, m.Properties, m.Body = item.Flag, item.Properties, item.Body
		k.read(m.Properties)
		d.stamp(&m, &k)
		if err := cmp.Or(p.checkUnparked(&k, r.Group), p.checkBody(m.Body), checkProperties(d.properties)); err != nil {
			return fmt.Errorf("message %d of the batch: %w", i+1, err)
		}
		d.add(&m, &k, queue)
	}
	return nil
}

func (p *Producer) checkUnparked(k *known, group []byte) error {
	if k.asksForTransaction(group) {
		return fmt.Errorf("%w: a batch cannot be transactional", ErrIllegal)
	}
	due, err := p.dueTime(k)
	if err == nil && due.at != 0 {
		return fmt.Errorf("%w: a batch cannot be delayed", ErrIllegal)
	}
	return err
}

func (p *Producer) checkContent(m *message.Message) error {
	return cmp.Or(p.checkBody(m.Body), checkProperties(m.Properties))
}

func checkProperties(p message.Properties) error {
	if len(p) > message.MaxProperties {
		return fmt.Errorf("%w: the properties have %d bytes, and the limit is %d, which includes those that the broker adds",
			ErrIllegal, len(p), message.MaxProperties)
	}
	return nil
}

func (p *Producer) checkBody(body []byte) error {
	switch {
	case len(body) == 0:
		return fmt.Errorf("%w: the body is empty", ErrIllegal)
	case len(body) > p.opts.MaxBody:
		return fmt.Errorf("%w: the body has %d bytes, and the limit is %d", ErrIllegal, len(body), p.opts.MaxBody)
	}
	return nil
}

// route finds or creates the topic of a send, and settles m's queue.
func (p *Producer) route(r *Request, m *message.Message) (*store.Queue, error) {
	prepare := p.opts.PrepareTopic
	if r.Preparer != nil {
		prepare = r.Preparer.PrepareTopic
	}
	t, err := p.opts.Topics.AutoCreate(r.Topic, r.Template, r.TemplateQueues, r.Creator, prepare)
	if err != nil {
		return nil, err
	}
	return address(m, t)
}

// address makes m a message of t, and picks its queue if it names none.
func address(m *message.Message, t *topics.Topic) (*store.Queue, error) {
	m.Topic = t.Name
	if m.Queue < 0 {
		m.Queue = rand.Int32N(int32(openQueues(t)))
	}
	return t.WriteQueue(int(m.Queue))
}

// openQueues counts the queues that suit a message whose queue the broker picks:
// those that are both written and read, and at least the first.
func openQueues(t *topics.Topic) int { return max(1, min(t.ReadQueues, t.WriteQueues)) }
