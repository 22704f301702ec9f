package replica

import (
	"io"
	"log/slog"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/storage/replica/peer"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
)

// Limit: A stall in sending a snapshot
func TestAStalledSnapshotIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := New(Options{Name: "c", Store: store.Options{Dir: t.TempDir()}, Logger: slog.New(slog.DiscardHandler)})
		leader, follower := net.Pipe()
		defer leader.Close()
		go func() { _, _ = io.Copy(io.Discard, leader) }()
		began := time.Now()
		if n.receiveSnapshot(peer.Accepted(follower, nil), &report{Name: "a"}); time.Since(began) != 30*time.Second || n.receiving.Load() != nil {
			t.Errorf("it ended after %v, and another may begin: %t", time.Since(began), n.receiving.Load() == nil)
		}
	})
}
