package fanout

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
	mt "github.com/tidemarkmq/tidemark/core/internal/testing/messagingtest"
)

// unreachable is a cluster whose other broker, b, does not answer.
type unreachable struct{ Cluster }

func (unreachable) Others() []string { return []string{"b"} }

func (unreachable) Call(context.Context, string, any, any) error { return errors.New("it is down") }

// Limit: Moves that wait for another broker
func TestOnlySoManyMovesWait(t *testing.T) {
	db, err := store.Open(store.Options{Dir: t.TempDir()})
	mt.Must(t, err)
	defer db.Close()
	for i := range 64 + 1 { // each after a restart
		s := &Service{Broker: "a", Cluster: unreachable{}, Store: db, Logger: slog.New(slog.DiscardHandler)}
		plan, err := s.start(t.Context(), fmt.Sprint("p", i), move{Group: "g", Parts: []part{{Broker: "b"}}}, "operator")
		if i < 64 && (err != nil || len(plan.Unfinished) != 1) || i == 64 && !strings.Contains(fmt.Sprint(err), "64 earlier moves") {
			t.Fatalf("move %d: %+v, %v", i, plan, err)
		}
	}
}
