//go:build long

package limits

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

// fill makes count requests, a wave at a time, and returns how many succeeded. The others must name the limit.
func fill(t *testing.T, count, wave, limit int, request func(i int) *client.Pending) (accepted int) {
	t.Helper()
	for first := 0; first < count; first += wave {
		var calls []*client.Pending
		for i := first; i < min(first+wave, count); i++ {
			calls = append(calls, request(i))
		}
		for _, call := range calls {
			reply, err := call.Wait(t.Context())
			if must(t, err); reply.Code == remoting.Success {
				accepted++
			} else if reply.Code != remoting.NoPermission || !strings.Contains(reply.Remark, fmt.Sprint(limit)) {
				t.Fatalf("after %d: %v", accepted, reply.Err())
			}
		}
	}
	return accepted
}

// Limit: Groups
func TestTheNumberOfGroups(t *testing.T) {
	const limit = 50_000
	b := capped(t)
	var conn *client.Conn
	if got := fill(t, limit+10, 1000, limit, func(i int) *client.Pending {
		if i%4000 == 0 {
			conn = open(t, b.Address)
		}
		return conn.Start(remoting.UnregisterClient, nil, remoting.String("clientID", "c"), remoting.String("consumerGroup", fmt.Sprint("g", i)))
	}); got != limit {
		t.Errorf("it took %d", got)
	}
}

// Limit: Topics
func TestTheNumberOfTopics(t *testing.T) {
	const limit, own = 100_000, 7 // the broker's own count too
	conn := open(t, capped(t).Address)
	create := func(prefix string) func(int) *client.Pending {
		return func(i int) *client.Pending {
			return conn.Start(remoting.CreateTopic, nil, remoting.String("topic", fmt.Sprint(prefix, i)),
				remoting.Int("readQueueNums", 1), remoting.Int("writeQueueNums", 1), remoting.Int("perm", 6))
		}
	}
	if got := fill(t, limit, 200, limit, create("t")); got != limit-own {
		t.Errorf("it took %d", got)
	}
	fill(t, 100, 100, limit, func(i int) *client.Pending {
		return conn.Start(remoting.DeleteTopic, nil, remoting.String("topic", fmt.Sprint("t", i)))
	})
	if got := fill(t, 110, 110, limit, create("later")); got != 100 {
		t.Errorf("it took %d in place of 100 deleted ones", got)
	}
}

func TestTheNumberOfMembers(t *testing.T) {
	const limit = 10_000
	b := capped(t)
	if got := fill(t, limit+10, 200, limit, func(i int) *client.Pending {
		beat, err := remoting.Marshal(remoting.HeartbeatData{ClientID: fmt.Sprint("c", i), Consumers: []remoting.ConsumerData{{
			Group: "g", Type: remoting.PushConsumer, Model: remoting.Clustering, Subscriptions: []remoting.Subscription{{Topic: "T", Expression: "*"}},
		}}})
		must(t, err)
		return open(t, b.Address).Start(remoting.Heartbeat, beat)
	}); got != limit {
		t.Errorf("it took %d", got)
	}
}
