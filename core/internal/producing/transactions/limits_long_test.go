//go:build long

package transactions_test

import (
	"errors"
	"testing"

	"github.com/tidemarkmq/tidemark/core/internal/producing/transactions"
	mt "github.com/tidemarkmq/tidemark/core/internal/testing/messagingtest"
)

// Limit: Open transactions
func TestAtFullSizeOpenTransactions(t *testing.T) {
	r := mt.Start(t, mt.Options{})
	send := mt.Request("t", "x", "TRAN_MSG", "true", "PGROUP", "g")
	first := half(r, "g", "first")
	for range 1_000_000 - 2 {
		draft, err := r.Producer.Prepare(send)
		mt.Must(t, err)
		mt.Must(t, draft.Store(nil))
	}
	half(r, "g", "last")
	for range 2 {
		if _, err := mt.Store(r.Producer.Prepare(send)); !errors.Is(err, transactions.ErrTooMany) {
			t.Fatalf("past the limit: %v", err)
		}
		r.Restart()
	}
	mt.Must(t, end(r, first, "g", true))
	half(r, "g", "more")
}
