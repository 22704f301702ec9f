package settings_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	mt "github.com/tidemarkmq/tidemark/core/internal/messagingtest"
	"github.com/tidemarkmq/tidemark/core/internal/settings"
	"github.com/tidemarkmq/tidemark/internal/message"
)

func TestSettingsSurviveARestart(t *testing.T) {
	r := mt.Start(t, mt.Options{})
	paused := settings.Group{Name: "paused", MaxRetries: 3, Attributes: map[string]string{"owner": "billing"}}
	mt.Must(t, r.Settings.Put(paused))
	mt.Must(t, r.Settings.Put(settings.Group{Name: "deleted"}))
	mt.Must(t, r.Settings.Delete("deleted"))
	for range 2 {
		if got := r.Settings.All(); !reflect.DeepEqual(got, []settings.Group{paused}) {
			t.Errorf("got %+v, want only %+v", got, paused)
		}
		if got := r.Settings.Get("deleted"); !got.Consume || got.MaxRetries != 16 || got.RetryQueues != 1 {
			t.Errorf("got %+v, want the defaults", got)
		}
		r.Restart()
	}
}

func TestRefusals(t *testing.T) {
	r := mt.Start(t, mt.Options{})
	for _, c := range []struct {
		group settings.Group
		want  error
	}{
		{settings.Group{Name: "a b"}, message.ErrBadName},
		{settings.Group{Name: strings.Repeat("g", 121)}, message.ErrBadName},
		{settings.Group{Name: "g", RetryQueues: -1}, settings.ErrInvalid},
		{settings.Group{Name: "g", Attributes: map[string]string{"a": strings.Repeat("x", 5000)}}, settings.ErrInvalid},
	} {
		if err := r.Settings.Put(c.group); !errors.Is(err, c.want) {
			t.Errorf("got %v, want %v", err, c.want)
		}
	}
	if got := r.Settings.All(); len(got) != 0 {
		t.Errorf("refused settings were kept: %+v", got)
	}
}
