//go:build long

package access

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
	mt "github.com/tidemarkmq/tidemark/core/internal/testing/messagingtest"
	"github.com/tidemarkmq/tidemark/internal/config"
)

// Limit: Users
// Limit: A secret or token
func TestAtFullSizeStoredUsers(t *testing.T) {
	t.Setenv("SECRET", strings.Repeat("0123456789abcdef", 4))
	cfg, err := config.Parse("acl.sealing_key_env = 'SECRET'\nacl.user.root = { secret_env = 'SECRET', admin = true }", t.TempDir())
	mt.Must(t, err)
	quiet := slog.New(slog.DiscardHandler)
	settings, err := Read(cfg, Ports{}, quiet)
	mt.Must(t, err)
	db, err := store.Open(store.Options{Dir: t.TempDir()})
	mt.Must(t, err)
	defer db.Close()
	list, err := Open(db, settings, Options{Logger: quiet})
	mt.Must(t, err)
	create := func(name string, secret int) error {
		return list.Create(name, func(u *User) error { u.Secret = strings.Repeat("s", secret); return nil })
	}
	for i := range 10_000 {
		mt.Must(t, create(fmt.Sprint("u", i), 8))
	}
	if err := create("more", 8); !errors.Is(err, ErrInvalid) {
		t.Errorf("one user more: %v", err)
	}
	mt.Must(t, list.Delete("u0"))
	if err := create("more", 4097); !errors.Is(err, ErrInvalid) {
		t.Errorf("a longer password: %v", err)
	}
	mt.Must(t, create("more", 4096))
}
