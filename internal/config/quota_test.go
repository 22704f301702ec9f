package config

import (
	"strings"
	"testing"
)

func TestAUsersOwnQuotaComesBeforeTheDefault(t *testing.T) {
	acl := mustParse(t, `
		acl.default_quota = { send_rate = "1 MB/s", max_topics = 5 }
		acl.user.shop = { secret_env = "S", Send_Rate = " Unlimited", pull_rate = 2048, max_topics = 0 }
		acl.user.clerk = { MAX_CONNECTIONS = "3" }`).ACL
	if _, listed := acl.Users["clerk"]; listed {
		t.Error("a table with only a quota would hide the stored user")
	}
	for _, c := range []struct {
		user  string
		admin bool
		want  [4]int64
	}{
		{"shop", false, [4]int64{Unlimited, 2048, Unlimited, 0}},
		{"clerk", false, [4]int64{1 << 20, Unlimited, 3, 5}},
		{"clerk", true, [4]int64{Unlimited, Unlimited, 3, Unlimited}},
		{"other", false, [4]int64{1 << 20, Unlimited, Unlimited, 5}},
	} {
		q := acl.Quotas.Of(c.user, c.admin)
		if got := [4]int64{q.SendRate.Amount, q.PullRate.Amount, q.MaxConnections.Amount, q.MaxTopics.Amount}; got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestBadQuotas(t *testing.T) {
	for text, want := range map[string]string{
		`acl.user.a = { send_rate = "1MiB", publish = "t" }`: "give either secret_file or secret_env",
		`acl.user.a = {}`:                       "give either secret_file or secret_env",
		`acl.user.a.send_rate = 20`:             "give 1KiB to 1TiB",
		`acl.user.a.pull_rate = "20Mbps"`:       `"20Mbps" is not a size`,
		`acl.default_quota.max_connections = 0`: "give 1 to 1000000",
		`acl.default_quota.sendrate = "1MiB"`:   "send_rate",
	} {
		if _, err := Parse(text, "."); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
