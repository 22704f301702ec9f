package core_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"testing"

	"github.com/tidemarkmq/tidemark/core"
	"github.com/tidemarkmq/tidemark/plugins"
)

func TestMain(m *testing.M) {
	plugins.ServeIfAsked() // lets the test binary run as a bundled policy
	os.Exit(m.Run())
}

// In a test, pass t.Context() and t.TempDir(), and give b.NameServer() to a RocketMQ client.
func Example() {
	dir, err := os.MkdirTemp("", "tidemark")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	b, err := core.Start(context.Background(), core.Options{Dir: dir, FreePorts: true, TOML: `policy.use = "timestamp"`})
	if err != nil {
		log.Fatal(err)
	}
	defer b.Close()

	response, err := http.Get("http://" + b.Admin() + "/healthz")
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close()
	fmt.Println(response.Status)
	// Output: 200 OK
}
