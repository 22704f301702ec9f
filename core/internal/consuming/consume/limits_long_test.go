//go:build long

package consume

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/catalog/groupconfig"
	"github.com/tidemarkmq/tidemark/core/internal/consuming/groups"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
	"github.com/tidemarkmq/tidemark/internal/message"
)

// Limit: Retries that could not be stored, for which the broker holds commits back
func TestAtFullSizeOwedRetries(t *testing.T) {
	r := newRig(t, 1, nil)
	retry := func(i int) OwedRetry { return OwedRetry{Group: fmt.Sprint("g", i%100), Topic: "T", Offset: int64(i)} }
	for i := range 1_048_576 + 1 {
		if r.Owe(retry(i)) != (i < 1_048_576) {
			t.Fatalf("retry %d", i)
		}
	}
	if r.Repaid(retry(0)); !r.Owe(retry(1_048_576)) {
		t.Error("one that was repaid made no room")
	}
}

// Limit: Messages in flight, or found and not yet handed out
func TestAtFullSizeOpenMessages(t *testing.T) {
	const perGroup, inAll, perReceive = 2_000_000, 10_000_000, 1024
	r := newRig(t, 1, nil)
	var members []*receiver
	for i := range inAll/perGroup + 1 {
		c := r.receiver("*")
		c.Group, c.Max, c.Invisible = fmt.Sprint("g", i), perReceive, time.Hour
		c.want()
		members = append(members, c)
	}
	for range 21 {
		r.send(100_000, "a", 1)
	}
	fill := func(c *receiver, limit int) (taken int) {
		b := c.answer(c.ask(0))
		for ; b.err == nil && len(b.leases) > 0; b = c.answer(c.ask(0)) {
			taken += len(b.leases)
		}
		if !errors.Is(b.err, groups.ErrLimit) || !strings.Contains(b.err.Error(), fmt.Sprint(" ", limit, " ")) {
			t.Fatalf("%s, after %d: %v", c.Group, taken, b.err)
		}
		return taken
	}
	// The search that reaches a limit is not cut short.
	for _, c := range members[:4] {
		if taken := fill(c, perGroup); taken < perGroup || taken >= perGroup+perReceive {
			t.Fatalf("%s took %d", c.Group, taken)
		}
	}
	for range 1000 {
		members[4].answer(members[4].ask(0))
	}
	fill(members[5], inAll)
	if open := r.openMessages.Load(); open < inAll {
		t.Errorf("only %d are open", open)
	}
}

// Limit: Messages of a queue that wait behind others of their message groups
func TestAtFullSizeMessagesBehindOthers(t *testing.T) {
	r := newRig(t, 1, nil)
	r.configure(func(g *groupconfig.Group) { g.Orderly = true })
	c := r.started("*")
	r.put("T", 0, "stuck", message.ShardingKey, "x")
	stuck := c.want("stuck")
	behind := func(n int) {
		m := message.Message{Topic: "T", Properties: message.Properties{}.Append(message.ShardingKey, "x"), Body: []byte("behind")}
		_, err := r.Store.Write(store.Entry{Messages: slices.Repeat([]store.Message{{Queue: r.Store.Queue("T", 0), Payload: m.Append(nil)}}, n)})
		r.must(err)
	}
	behind(250_000 - 1)
	r.put("T", 0, "passes", message.ShardingKey, "y")
	c.wantOf(c.ask(time.Minute), "passes")
	behind(1)
	c.want()
	r.put("T", 0, "waits", message.ShardingKey, "z")
	c.want()
	c.ack(stuck.leases...)
	c.want("behind", "waits")
}
