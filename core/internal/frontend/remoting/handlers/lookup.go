package handlers

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/base/memory"
	"github.com/tidemarkmq/tidemark/core/internal/catalog/access"
	"github.com/tidemarkmq/tidemark/core/internal/frontend/remoting/transport"
	"github.com/tidemarkmq/tidemark/core/internal/producing/lookup"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
	"github.com/tidemarkmq/tidemark/internal/message"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

func (h *Handlers) queryMessage(c caller, req *transport.Request) error {
	r := req.Read()
	query := lookup.Query{
		Topic: r.String("topic"), Key: r.String("key"), Limit: r.OptionalInt("maxNum", 0),
		Begin: timeOf(r.OptionalInt64("beginTimestamp", 0)), End: timeOf(r.OptionalInt64("endTimestamp", math.MaxInt64)),
		UniqueOnly: r.OptionalBool("_UNIQUE_KEY_QUERY", false),
	}
	if err := r.Err(); err != nil {
		return err
	}
	if query.UniqueOnly {
		query.Limit = 0 // as Apache does: clients pick the oldest of the copies
	}
	room := c.conn.newRoom()
	defer room.claim.Release()
	query.Room = room
	found, err := c.LookUp(room.around(func() ([]message.Stored, error) { return lookup.ByKey(h.Store, query) }))
	if err != nil {
		return err
	}
	// The index is written with the messages, so it is never behind.
	req.ReplyBuffer(remoting.Success, h.records(found),
		remoting.Int("indexLastUpdateTimestamp", time.Now().UnixMilli()), remoting.Int("indexLastUpdatePhyoffset", found[0].Handle))
	return nil
}

func (h *Handlers) viewMessage(c caller, req *transport.Request) error {
	r := req.Read()
	handle := r.Int64("offset")
	if err := r.Err(); err != nil {
		return err
	}
	room := c.conn.newRoom()
	defer room.claim.Release()
	found, err := c.LookUp(room.around(func() ([]message.Stored, error) {
		m, err := lookup.Within(room, h.Store, handle)
		if !errors.Is(err, store.ErrNoRoom) {
			err = cmp.Or(c.Message(access.Subscribe, handle), err) // which reads it too
		}
		if err != nil {
			return nil, err
		}
		return []message.Stored{m}, nil
	}))
	if errors.Is(err, lookup.ErrNotFound) {
		return remoting.Errorf(remoting.SystemError, "%v", err) // Apache's code here, unlike in a query
	}
	if err == nil {
		req.ReplyBuffer(remoting.Success, h.records(found))
	}
	return err
}

func (h *Handlers) records(found []message.Stored) *transport.Buffer {
	body := transport.NewBufferFor(sizeOf(found))
	for i := range found {
		body.B = remoting.AppendRecord(body.B, &found[i], h.StoreHost)
	}
	return body
}

func sizeOf(found []message.Stored) (size int) {
	for i := range found {
		size += len(found[i].Body) + len(found[i].Properties)
	}
	return size
}

const (
	// lookUpWait is how long a look-up waits for memory.
	lookUpWait = 5 * time.Second
	// lookUpCopies are two for the result, two for the check of rights, and one for the reply.
	lookUpCopies = 5
	// lookUpMost is enough for any, however many messages it passes over.
	lookUpMost = 60 << 20
)

// room is the memory for one look-up.
type room struct {
	conn  *connection
	claim memory.Claim
	need  int
}

func (conn *connection) newRoom() *room {
	return &room{conn: conn, claim: memory.Claim{Account: &conn.Memory().Replies}}
}

// Fits implements store.Room.
func (r *room) Fits(size int) bool {
	r.need = min(r.need+lookUpCopies*size, lookUpMost)
	return r.claim.Stretch(r.need)
}

// around has find begin again, with as much memory as it has asked for, until that is enough.
func (r *room) around(find func() ([]message.Stored, error)) func() ([]message.Stored, error) {
	return func() ([]message.Stored, error) {
		ctx, cancel := context.WithTimeout(r.conn.Context(), lookUpWait)
		defer cancel()
		for {
			r.need = 0
			found, err := find()
			if r.need = max(r.need, min(lookUpCopies*sizeOf(found), lookUpMost)); !errors.Is(err, store.ErrNoRoom) && r.claim.Stretch(r.need) {
				return found, err
			}
			if r.claim.Await(ctx, r.need) != nil {
				return nil, store.ErrNoRoom
			}
		}
	}
}
