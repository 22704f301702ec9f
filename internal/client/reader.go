package client

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tidemarkmq/tidemark/internal/message"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

// reader pulls one queue for a member.
type reader struct {
	member *member
	conn   *Conn
	queue  Queue
	tags   []string
	cancel context.CancelFunc
	done   chan struct{}

	// These belong to the reader's goroutine until done closes.
	offset int64 // of the first message not yet handled
	moved  bool  // whether there is anything to commit
}

// newReader asks where a queue starts.
func (m *member) newReader(ctx context.Context, queue Queue) (*reader, error) {
	r := &reader{member: m, conn: m.brokers[queue.Address], queue: queue, done: make(chan struct{})}
	if queue.Topic == m.Topic {
		r.tags = m.subscriptions[0].Tags()
	}
	var err error
	r.offset, err = r.conn.Offset(ctx, remoting.QueryConsumerOffset, queue.Topic, queue.QueueID, remoting.String("consumerGroup", m.Group))
	if remoting.HasCode(err, remoting.QueryNotFound) { // the client chooses
		end := remoting.GetMinOffset
		if m.From != remoting.FromFirst && queue.Topic == m.Topic {
			end = remoting.GetMaxOffset
		}
		r.offset, err = r.conn.Offset(ctx, end, queue.Topic, queue.QueueID)
	}
	return r, err
}

func (r *reader) start(ctx context.Context) {
	ctx, r.cancel = context.WithCancel(ctx)
	go func() {
		defer close(r.done)
		for ctx.Err() == nil {
			if err := r.pull(ctx); err != nil && ctx.Err() == nil {
				r.member.end(err)
			}
		}
	}()
}

func (r *reader) pull(ctx context.Context) error {
	request := Pull{Group: r.member.Group, Queue: r.queue.MessageQueue, Offset: r.offset, Max: messagesPerPull, Hold: holdPullsFor}
	if r.moved {
		request.Commit = r.offset
	}
	pulled, err := r.conn.Pull(ctx, request)
	if err != nil {
		return fmt.Errorf("pulling queue %d of %s: %w", r.queue.QueueID, r.queue.Topic, err)
	}
	for i := range pulled.Messages {
		if !r.handle(ctx, &pulled.Messages[i]) {
			return nil
		}
	}
	r.offset, r.moved = pulled.Next, r.moved || pulled.Next != r.offset
	return nil
}

// handle passes on one message, and reports whether to go on. It ends the member
// under the lock, so that no other reader slips a message in after the last.
func (r *reader) handle(ctx context.Context, m *message.Stored) bool {
	r.member.handleMu.Lock()
	defer r.member.handleMu.Unlock()
	if ctx.Err() != nil {
		return false
	}
	next := m.Offset + 1
	var err error
	// Apache's broker filters by hash, so it can send a tag that was not asked for.
	if len(r.tags) == 0 || slices.Contains(r.tags, string(m.Properties.Get(message.Tags))) {
		if original := m.Properties.Get(message.RetryTopic); original != nil && r.queue.Topic != r.member.Topic {
			m.Topic = string(original)
		}
		err = r.member.Handle(m)
	}
	if err == nil || errors.Is(err, ErrStop) {
		r.offset, r.moved = next, true
	}
	if err != nil {
		r.member.end(err)
	}
	return err == nil
}

// stop ends the reader and commits what it handled.
func (r *reader) stop(ctx context.Context) error {
	r.cancel()
	<-r.done
	if !r.moved {
		return nil
	}
	_, err := r.conn.Do(ctx, remoting.UpdateConsumerOffset, nil, remoting.String("consumerGroup", r.member.Group),
		remoting.String("topic", r.queue.Topic), remoting.Int("queueId", r.queue.QueueID), remoting.Int("commitOffset", r.offset))
	if err != nil {
		return fmt.Errorf("committing queue %d of %s: %w", r.queue.QueueID, r.queue.Topic, err)
	}
	return nil
}
