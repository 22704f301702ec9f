package limits

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/message"
	"github.com/tidemarkmq/tidemark/internal/remoting"
	"github.com/tidemarkmq/tidemark/test/harness"
)

const (
	fanGroups = 300
	fanBody   = 4_000_000
	fanMiB    = 500
	// fanConfig has the default budget on any machine.
	fanConfig = "[storage]\nfsync = \"interval\"\nmin_free = \"1MiB\"\n[memory]\nbudget = \"4GiB\"\n"
)

var fanQueue = remoting.MessageQueue{Topic: "fan"}

// keepsWithin fails t if b's anonymous memory is seen above so many MiB before t ends.
func keepsWithin(t *testing.T, b *harness.Broker, mib float64) {
	peak := b.WatchMemory()
	t.Cleanup(func() {
		most, err := peak()
		if t.Logf("the broker used up to %.0f MiB", most); err != nil || most > mib {
			t.Errorf("want at most %.0f MiB; error: %v", mib, err)
		}
	})
}

// fan is a broker whose topic has one small message, at offset 0.
type fan struct {
	*testing.T
	ctx      context.Context // with a deadline, since the client's own is short for a crowded broker
	broker   *harness.Broker
	producer *client.Conn
}

func startFan(t *testing.T) *fan {
	b := start(t, fanConfig)
	keepsWithin(t, b, fanMiB)
	ctx, cancel := context.WithTimeout(t.Context(), 5*timeout)
	t.Cleanup(cancel)
	f := &fan{t, ctx, b, open(t, b.Address)}
	must(t, send(t, f.producer, remoting.SendMessageV2, fanQueue.Topic, []byte("first"), nil))
	return f
}

// sendLarge sends a body that is all mark.
func (f *fan) sendLarge(mark byte) {
	key := message.Properties(nil).Append(message.Keys, fmt.Sprint("key", mark))
	must(f, send(f, f.producer, remoting.SendMessageV2, fanQueue.Topic, bytes.Repeat([]byte{mark}, fanBody), key))
}

func checkLarge(body []byte, mark byte) error {
	if n := bytes.Count(body, []byte{mark}); n != fanBody || len(body) != fanBody {
		return fmt.Errorf("a body has %d bytes, and %d of them are %d", len(body), n, mark)
	}
	return nil
}

// checkReply takes what a pull, a receive or a look-up has got.
func checkReply(reply *remoting.Command, mark byte) error {
	var m message.Stored
	_, _, err := remoting.ReadRecord(reply.Body, &m)
	return cmp.Or(reply.Err(), err, checkLarge(m.Body, mark))
}

// each runs read for all groups at once.
func (f *fan) each(read func(group int) error) {
	var readers sync.WaitGroup
	for group := range fanGroups {
		readers.Go(func() {
			if err := read(group); err != nil {
				f.Errorf("group %d: %v", group, err)
			}
		})
	}
	readers.Wait()
}

// spread gives each group one of so many connections.
func (f *fan) spread(connections int) (conns [fanGroups]*client.Conn) {
	for i := range conns {
		if conns[i] = conns[i%connections]; conns[i] == nil {
			conns[i] = open(f, f.broker.Address)
		}
	}
	return conns
}

func pullFields(group string, offset int64, hold time.Duration) []remoting.Field {
	fields := (&client.Pull{Group: group, Queue: fanQueue, Offset: offset, Max: 32, Hold: hold, Filter: "*"}).Fields()
	return fields[:]
}

// join returns once a group has read the small message, so that its next pull needs no decision.
func (f *fan) join(conn *client.Conn, group string) error {
	_, err := conn.Do(f.ctx, remoting.PullMessage, nil, pullFields(group, 0, timeout)...)
	return err
}

// wakePulls has one large message wake a held pull of each group.
func (f *fan) wakePulls(connections int) {
	conns := f.spread(connections)
	var held [fanGroups]*client.Pending
	f.each(func(i int) error {
		err := f.join(conns[i], fmt.Sprint("g", i))
		held[i] = conns[i].Start(remoting.PullMessage, nil, pullFields(fmt.Sprint("g", i), 1, timeout)...)
		_, behind := conns[i].Offset(f.ctx, remoting.GetMaxOffset, fanQueue.Topic, 0)
		return cmp.Or(err, behind)
	})
	f.sendLarge(1)
	f.each(func(i int) error {
		reply, err := held[i].Wait(f.ctx)
		if err != nil {
			return err
		}
		return checkReply(reply, 1)
	})
}

func onOneAndOnMany(t *testing.T, run func(f *fan, connections int)) {
	for _, connections := range []int{1, fanGroups} {
		t.Run(fmt.Sprint("on ", connections), func(t *testing.T) { run(startFan(t), connections) })
	}
}

func TestOneLargeMessageWakesManyPulls(t *testing.T) { onOneAndOnMany(t, (*fan).wakePulls) }
