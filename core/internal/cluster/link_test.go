package cluster_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/tidemarkmq/tidemark/core/internal/catalog/topics"
	mt "github.com/tidemarkmq/tidemark/core/internal/testing/messagingtest"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

func allocated(do func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestRegisteringATopicCostsTheSameBesideMany(t *testing.T) {
	names := start(t, "").NameServer()
	m, _ := newReplicaSet(t, names).lead(1, listen(t).Addr().String())
	conn, made := dial(t, names), 0
	add := func(n int) {
		for range n {
			made++
			_, err := m.Topics.Ensure(topics.Config{Name: fmt.Sprint("t", made), ReadQueues: 1, WriteQueues: 1, Perm: topics.ReadWrite})
			must(t, err)
		}
		m.Publish(t.Context())
	}
	routed := func(topic string) bool {
		_, err := conn.Do(t.Context(), remoting.GetRoute, nil, remoting.String("topic", topic))
		return err == nil
	}
	add(10_000) // more at once than the registry remembers
	mt.Eventually(t, "the routes", func() bool { return routed("t1") && routed("t5000") && routed("t10000") })
	least := uint64(1 << 62) // since the store and the name server allocate too
	for range 10 {
		least = min(least, allocated(func() { add(1) }))
	}
	if least > 200<<10 {
		t.Errorf("one more topic takes %d KiB", least>>10)
	}
	must(t, m.Topics.Delete("t1"))
	mt.Eventually(t, "the changes", func() bool { return !routed("t1") && routed("t10010") })
}
