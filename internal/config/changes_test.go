package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestNeedsRestart(t *testing.T) {
	file := filepath.Join(t.TempDir(), FileName)
	load := func(text string) *Config {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		c, err := Load(file)
		if err != nil {
			t.Fatal(err)
		}
		return c
	}
	const set = "[replication]\nnode = 'a'\npeers = { a = '127.0.0.1:1', b = '127.0.0.1:2' }\n"
	for _, c := range []struct{ started, now, want string }{
		{"", "[storage]\nretention = '1d'\n[policy]\nuse = 'legacy'", ""},
		{"", "[STORAGE]\nFsync = 'interval'\n[log]\nlevel = 'debug'", "log.level storage.fsync"},
		{"[listen]\nmax_connections = 5", "", "listen.max_connections"},
		{"[journal]\nretention = '48h'", "[journal]\nretention = '2d'", ""},
		{"", "data_dir = 'data'\n[storage]\nfsync = 'always'", ""},
		{"", "data_dir = 'elsewhere'", "data_dir"},
		{"", set, "replication"},
		{set, set + "election_timeout = '7s'", "replication.election_timeout"},
		{set, strings.Replace(set, ":2", ":3", 1), ""},
	} {
		started := load(c.started)
		if got := load(c.now).NeedsRestart(started); !slices.Equal(got, strings.Fields(c.want)) {
			t.Errorf("from %q to %q: got %q, want %q", c.started, c.now, got, c.want)
		}
	}
}
