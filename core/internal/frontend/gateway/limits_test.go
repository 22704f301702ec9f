package gateway

import (
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/base/memory"
	"github.com/tidemarkmq/tidemark/core/internal/frontend/remoting/transport"
	"github.com/tidemarkmq/tidemark/core/internal/storage/replica"
	"github.com/tidemarkmq/tidemark/internal/config"
)

// Limit: The time that a new connection waits for a leader
func TestAConnectionWaitsASecondForALeader(t *testing.T) {
	for after, served := range map[time.Duration]bool{950 * time.Millisecond: true, 1001 * time.Millisecond: false} {
		synctest.Test(t, func(t *testing.T) {
			server := transport.NewServer(func(*transport.Conn) transport.Handler { return nil }, transport.Options{})
			t.Cleanup(func() { _ = server.Shutdown(t.Context()) }) // which has ended, so this forces
			began := time.Now()
			g := &Gateway{MaxConnections: 1, Memory: memory.New(config.LeastBudget).Connections.Account(), Leading: func() *transport.Server {
				if time.Since(began) < after {
					return nil
				}
				return server
			}}
			_, conn := net.Pipe()
			if g.Take(t.Context(), replica.ForClient, conn); (len(server.Conns()) == 1) != served || time.Since(began) > time.Second {
				t.Errorf("with a leader after %v, it waited %v, and %d are served", after, time.Since(began), len(server.Conns()))
			}
		})
	}
}
