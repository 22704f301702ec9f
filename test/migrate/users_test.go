//go:build long

package migrate

import (
	"path/filepath"

	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/remoting"
	"github.com/tidemarkmq/tidemark/test/harness"
)

// importUsers copies a user of Apache's to a guarded Tidemark of its own, and signs in there.
func (r *rig) importUsers() {
	conn, err := client.Dial(r.Context(), r.apache.Address, client.Options{})
	r.must(err)
	defer conn.Close()
	_, err = conn.Do(r.Context(), remoting.CreateUser, []byte(`{"username":"shop","password":"shop-secret"}`), remoting.String("username", "shop"))
	r.must(err)
	_, err = conn.Do(r.Context(), remoting.CreateACL,
		[]byte(`{"subject":"User:shop","policies":[{"entries":[{"resource":"Topic:orders","actions":["Pub"],"decision":"Allow"}]}]}`),
		remoting.String("subject", "User:shop"))
	r.must(err)

	guarded := *r
	guarded.tidemark, err = harness.Start(harness.Options{
		Binary: r.binary, Dir: filepath.Join(r.dir, "guarded"), Env: []string{"ROOT_SECRET=root-secret", "TIDEMARK_SECRET=root-secret"},
		TOML: "[cluster]\nbroker_name = 'guarded'\n[acl.user.root]\nsecret_env = 'ROOT_SECRET'\nadmin = true\n",
	})
	r.must(err)
	defer guarded.tidemark.Kill()
	line := "import --execute --user root --apache-broker broker-a --apache-name-server " + r.apache.NameServer
	guarded.says(0, line, "create user shop", "create rights shop")
	guarded.says(0, line, "keep user shop", "keep rights shop")
	guarded.tidemark.Env = []string{"TIDEMARK_SECRET=shop-secret"}
	guarded.says(1, "send elsewhere hello --user shop", "shop may not")
	guarded.says(1, "send orders hello --user shop", "no queue that can be written") // it is closed
}
