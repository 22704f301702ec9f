package resets

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
	mt "github.com/tidemarkmq/tidemark/core/internal/testing/messagingtest"
)

// Limit: Applied previews remembered
func TestAShelfKeepsTheNewest(t *testing.T) {
	db, err := store.Open(store.Options{Dir: t.TempDir()})
	mt.Must(t, err)
	defer db.Close()
	shelf, id := Shelf[int]{db, "move/test/"}, func(i int) string { return fmt.Sprintf("%05d", i) }
	var full store.Entry
	for i := range maxShelved {
		put, err := shelf.Put(id(i), i)
		mt.Must(t, err)
		full.Changes = append(full.Changes, put)
	}
	_, err = db.Write(full)
	mt.Must(t, err)
	mt.Must(t, shelf.Write(id(maxShelved), maxShelved))
	for i, kept := range map[int]bool{0: false, 1: true, maxShelved: true} {
		if got, err := shelf.Get(id(i)); err != nil || (got != nil) != kept || kept && *got != i {
			t.Errorf("record %d is %v, %v", i, got, err)
		}
	}
	if _, err := shelf.Get(strings.Repeat("p", store.MaxKeyBytes)); err == nil {
		t.Error("it takes an id that is too long for a key")
	}
}
