package kvconfig

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
	mt "github.com/tidemarkmq/tidemark/core/internal/testing/messagingtest"
)

// Limit: The key-value table
func TestLimits(t *testing.T) {
	db, err := store.Open(store.Options{Dir: t.TempDir()})
	mt.Must(t, err)
	defer db.Close()
	var nearlyFull store.Entry
	for i := range 10_000 - 1 {
		key, _ := storeKey("n", fmt.Sprint(i))
		nearlyFull.Changes = append(nearlyFull.Changes, store.Change{Key: key, Value: []byte("v")})
	}
	_, err = db.Write(nearlyFull)
	mt.Must(t, err)
	table, largest := New(db), strings.Repeat("v", 8<<10)
	mt.Must(t, table.Put("n", "last", largest))
	for key, value := range map[string]string{"last": largest + "v", "more": "v"} {
		if err := table.Put("n", key, value); !errors.Is(err, ErrInvalid) {
			t.Errorf("%s: got %v", key, err)
		}
	}
	mt.Must(t, errors.Join(table.Put("n", "last", "changed"), table.Delete("n", "0"), table.Put("n", "more", "v")))
}
