package cluster_test

import (
	"slices"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/frontend/remoting/transport"
)

func TestAnOperatorWaitsForASlowNameServer(t *testing.T) {
	t.Parallel()
	list := says(`{"brokerAddrTable":{"other":{"cluster":"apart","brokerAddrs":{"0":"` + listen(t).Addr().String() + `"}}}}`)
	slow := answering(t, func(req *transport.Request) {
		time.Sleep(time.Second) // longer than a send can wait
		list(req)
	})
	m, _ := newReplicaSet(t, slow).lead(2, listen(t).Addr().String())
	if others, complete := m.Tidemarks(t.Context()); !slices.Equal(others, []string{"other"}) || !complete {
		t.Errorf("it knows %v; complete: %t", others, complete)
	}
}
