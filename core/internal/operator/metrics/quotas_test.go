package metrics_test

import "testing"

// withQuotas is a broker whose one user has a rate and a count.
func withQuotas(t *testing.T) *rig {
	t.Setenv("SHOP_SECRET", "secret")
	return start(t, "[acl.user.shop]\nsecret_env = 'SHOP_SECRET'\nsend_rate = '1MiB'\nmax_topics = 3\n", nil)
}

func TestOnlyQuotasThatLimitAreShown(t *testing.T) {
	if total, series := sum(withQuotas(t).scrape(), "tidemark_quota_limit", "user=shop"); total != 1<<20+3 || series != 2 {
		t.Errorf("got %v in %d series", total, series)
	}
}
