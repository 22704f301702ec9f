package sealing

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidemarkmq/tidemark/internal/config"
)

const one, two = "hush, the first key", "hush, the second key"

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func keysOf(t *testing.T, texts ...string) (keys Keys) {
	for _, text := range texts {
		k, err := newKey(text)
		must(t, err)
		keys = append(keys, k)
	}
	return keys
}

// site is a configuration whose data directory exists.
func site(t *testing.T, toml string, files map[string]string) *config.Config {
	cfg, err := config.Parse(toml, t.TempDir())
	must(t, err)
	must(t, os.MkdirAll(cfg.DataDir, 0o700))
	for name, text := range files {
		must(t, os.WriteFile(filepath.Join(cfg.Dir, name), []byte(text), 0o600))
	}
	return cfg
}

func TestAPasswordOpensOnlyWithItsKeyAndAsItsUsers(t *testing.T) {
	keys := keysOf(t, one, two)
	sealed := keys[1].Seal("shop", "password")
	if got, ok := keys.Open("shop", sealed); !ok || got != "password" {
		t.Errorf("it opens as %q", got)
	}
	if bytes.Equal(sealed.Data, keys[1].Seal("shop", "password").Data) {
		t.Error("equal passwords look equal")
	}
	changed := slices.Clone(sealed.Data)
	changed[15]++
	for name, c := range map[string]struct {
		keys   Keys
		user   string
		sealed Sealed
	}{
		"without the key":  {keys[:1], "shop", *sealed},
		"with another key": {keys, "shop", Sealed{keys[0].ID, sealed.Data}},
		"as another's":     {keys, "root", *sealed},
		"changed":          {keys, "shop", Sealed{sealed.Key, changed}},
		"cut":              {keys, "shop", Sealed{sealed.Key, sealed.Data[:3]}},
	} {
		if _, ok := c.keys.Open(c.user, &c.sealed); ok {
			t.Errorf("it opens %s", name)
		}
	}
}

func TestWhereKeysComeFrom(t *testing.T) {
	const named, replicated = `acl.sealing_key_file = "k"`, `replication = { node = "a", peers = { a = "127.0.0.1:1" }, secret_env = "TWO" }`
	t.Setenv("TWO", two)
	for _, c := range []struct {
		toml, variable string
		files          map[string]string
		want           []string
		refusal        string
	}{
		{},
		{variable: one + "\n" + two, want: []string{one, two}},
		{variable: two, files: map[string]string{"sealing.key": one}, want: []string{two, one}},
		{toml: named, variable: two, files: map[string]string{"k": "\ufeff " + one + "\r\n\r\n"}, want: []string{one}},
		{files: map[string]string{"sealing.key": "# the key for stored passwords\n" + one}, want: []string{one}},
		{toml: `acl.sealing_key_env = "TWO"`, want: []string{two}},
		{toml: replicated, files: map[string]string{"sealing.key": one}, want: []string{one, two}},
		{toml: strings.Replace(replicated, `secret_env = "TWO"`, `secret_file = "data/k"`, 1), files: map[string]string{"data/k": two}},
		{toml: named, refusal: "no such file"},
		{toml: `acl.sealing_key_env = "NOT_SET"`, refusal: "should hold 1 to 16 keys"},
		{files: map[string]string{"sealing.key": "\n"}, refusal: "sealing.key should hold"},
		{variable: strings.Repeat(one+"\n", 17), refusal: "should hold 1 to 16 keys"},
		{variable: one + "\nhush", refusal: "line 2 of the environment variable is not a key"},
		{toml: `acl.sealing_key_file = "data/k"`, files: map[string]string{"data/k": one}, refusal: "inside the data directory"},
		{toml: `acl.sealing_key_file = "link"`, files: map[string]string{"data/k": one}, refusal: "inside the data directory"},
		{toml: `data_dir = "."`, files: map[string]string{"sealing.key": one}, refusal: "inside the data directory"},
	} {
		t.Setenv(config.SealingVariable, c.variable)
		cfg := site(t, c.toml, c.files)
		must(t, os.Symlink("data/k", filepath.Join(cfg.Dir, "link")))
		keys, err := Read(cfg)
		if (err != nil) != (c.refusal != "") || err != nil && (!strings.Contains(err.Error(), c.refusal) || strings.Contains(err.Error(), "hush")) {
			t.Errorf("%+v: %v", c, err)
		} else if !slices.Equal(keys.IDs(), keysOf(t, c.want...).IDs()) {
			t.Errorf("%+v gives other keys", c)
		}
	}
}

func TestAKeyIsMadeOnceAndOnlyWhereItLasts(t *testing.T) {
	t.Setenv(config.SealingVariable, "")
	cfg := site(t, "", nil)
	first, err := Make(cfg)
	again, againErr := Make(cfg)
	other, otherErr := Make(site(t, "", nil))
	info, statErr := os.Stat(cfg.SealingFile())
	entries, listErr := os.ReadDir(cfg.Dir)
	must(t, err, againErr, otherErr, statErr, listErr)
	if first[0].ID != again[0].ID || first[0].ID == other[0].ID || info.Mode() != 0o600 || len(entries) != 2 {
		t.Errorf("made %v, then %v, and elsewhere %v, with mode %v among %v", first.IDs(), again.IDs(), other.IDs(), info.Mode(), entries)
	}
	for toml, want := range map[string]string{`data_dir = "."`: "inside the data directory", `data_dir = "/dev"`: "another file system"} {
		cfg := site(t, toml, nil)
		if _, err := Make(cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", toml, err)
		}
		if _, err := os.Stat(cfg.SealingFile()); err == nil {
			t.Errorf("%s: it made a key", toml)
		}
	}
}
