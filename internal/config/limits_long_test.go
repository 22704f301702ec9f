//go:build long

package config

import (
	"fmt"
	"strings"
	"testing"
)

// Limit: Users
// Limit: Rules of one user
// Limit: Named tokens
// Limit: Entries in `cluster.name_servers`
// Limit: Nodes
// Limit: `broker.toml` itself
func TestAtFullSizeFile(t *testing.T) {
	each := func(before, format, after string) func(int) string {
		return func(n int) string {
			var text strings.Builder
			for i := range n {
				fmt.Fprintf(&text, format, i+1)
			}
			return before + text.String() + after
		}
	}
	const user, token = "[acl.user.u]\nsecret_env = 'S'\n", "[admin.token.t]\ntoken_env = 'T'\nrole = 'read'\n"
	for _, c := range []struct {
		limit int
		file  func(n int) string
		says  string
	}{
		{10_000, each("", "[acl.user.shop-%[1]d]\nsecret_env = 'SECRET_%[1]d'\npublish = ['orders-%[1]d']\n", ""), "10000 users"},
		{1000, each(user+"publish = [", "'t%d',", "]"), "limit is 1000"},
		{1000, each("", "[admin.token.t%[1]d]\ntoken_env = 'T%[1]d'\nrole = 'read'\n", ""), "1000 tokens"},
		{1000, each(token+"groups = [", "'g%d',", "]"), "limit is 1000"},
		{1000, each(token+"topics = [", "'t%d',", "]"), "limit is 1000"},
		{64, func(n int) string { return strings.Replace(token, ".t]", "."+strings.Repeat("t", n)+"]", 1) }, "1 to 64"},
		{32, each("cluster.name_servers = [", "'127.0.0.1:%d',", "]"), "more than 32"},
		{7, each("[replication]\nnode = 'n1'\nsecret_file = 's'\n", "peers.n%[1]d = '127.0.0.1:%[1]d'\n", ""), "limit is 7"},
		{1 << 20, func(n int) string { return strings.Repeat("#", n) }, "1MiB"},
	} {
		if _, err := Parse(c.file(c.limit), "."); err != nil {
			t.Errorf("%s, at the limit: %v", c.says, err)
		}
		if _, err := Parse(c.file(c.limit+1), "."); err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s, past the limit: %v", c.says, err)
		}
	}
}
