package access

import (
	"strings"
	"testing"

	"github.com/tidemarkmq/tidemark/test/harness"
	"github.com/tidemarkmq/tidemark/test/interop/driver"
)

const twinsOnly = `
[acl.user.root]
secret_env = "ROOT_SECRET"
admin = true
[acl.user.shop]
secret_env = "SHOP_SECRET"
publish = ["orders", "*_REPLY_TOPIC"]
subscribe = "orders"
groups = "shop-*"
[acl.user.twin]
secret_env = "TWIN_SECRET"
publish = ["orders", "*_REPLY_TOPIC"]
[transactions]
first_check = "100ms"
check_interval = "100ms"
max_checks = 100000
`

func TestUsersKeepTheirNamesOverAFailover(t *testing.T) {
	t.Parallel()
	options := harness.Options{Binary: binary, Dir: t.TempDir(), TOML: twinsOnly}
	for _, user := range []string{"root", "shop", "twin"} {
		options.Env = append(options.Env, strings.ToUpper(user)+"_SECRET="+hush+user)
	}
	set, err := harness.StartSet(harness.SetOptions{Options: options})
	must(t, err)
	t.Cleanup(set.Close)
	leader, err := set.Leader()
	must(t, err)
	b := &broker{set.Others(leader)[0].Broker, t}
	b.createTopics("orders")

	shop, twin := launcher(goDriver).apps(t, b)
	shop.begin("pays", driver.Client{Kind: driver.Transactional, Check: "unknown"})
	shop.send("pays", "unknown", "open")
	_, err = shop.Call(driver.Request{Op: "stop", Name: "pays"})
	must(t, err)
	leader.Kill()
	_, err = set.Leader(set.Others(leader)...)
	must(t, err)

	twin.begin("pays", driver.Client{Kind: driver.Transactional, Check: "rollback"})
	twin.send("pays", "unknown", "later") // so the broker has looked for somebody to ask about the earlier one
	twin.hear("pays", "later")
	if twin.heard("pays", "open") > 0 {
		t.Fatal("another user was asked about the transaction")
	}
	shop, _ = launcher(goDriver).apps(t, b)
	shop.begin("pays", driver.Client{Kind: driver.Transactional, Check: "commit"})
	shop.send("pays", "commit", "back")
	shop.begin("answers", driver.Client{Kind: driver.Producer})
	shop.begin("reads", driver.Client{Kind: driver.Push, From: "first", Subscriptions: everything})
	shop.hear("reads", "open")

	shop.begin("serves", driver.Client{Kind: driver.Push, Subscriptions: everything, ReplyWith: "answers"})
	for _, a := range []*app{shop, twin} {
		a.begin("asks", driver.Client{Kind: driver.Producer})
		contains(t, a.send("asks", "request", a.user), "re: "+a.user)
	}
}

// A half message that was stored with the ACL off names no owner, like one from a release that knew none.
func TestAHalfMessageWithoutAnOwnerIsChecked(t *testing.T) {
	t.Parallel()
	b := start(t, "")
	b.createTopics("orders")
	shop, _ := launcher(goDriver).apps(t, b)
	shop.begin("pays", driver.Client{Kind: driver.Transactional, Check: "unknown"})
	shop.send("pays", "unknown", "open")
	shop.Kill()
	b.TOML = guarded
	must(t, b.Restart())

	shop, _ = launcher(goDriver).apps(t, b)
	shop.begin("pays", driver.Client{Kind: driver.Transactional, Check: "commit"})
	shop.send("pays", "commit", "back")
	shop.begin("reads", driver.Client{Kind: driver.Push, From: "first", Subscriptions: everything})
	shop.hear("reads", "open")
}
