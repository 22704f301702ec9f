package limits

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"testing"

	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/test/harness"
)

var binary string

func TestMain(m *testing.M) {
	harness.Main(m.Run, &binary)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t testing.TB, toml string) *harness.Broker {
	t.Helper()
	b, err := harness.Start(harness.Options{Binary: binary, Dir: t.TempDir(), TOML: toml})
	must(t, err)
	t.Cleanup(func() {
		if err := b.Stop(); err != nil {
			t.Error(err)
		}
	})
	return b
}

func connect(t testing.TB, b *harness.Broker) *client.Client {
	t.Helper()
	c, err := client.Connect(context.Background(), b.NameServer, client.Options{})
	must(t, err)
	t.Cleanup(c.Close)
	return c
}

// number finds the line of text that starts with name, and returns the number on it.
func number(text []byte, name string) (float64, error) {
	m := regexp.MustCompile(`(?m)^` + name + `:?\s+(\S+)`).FindSubmatch(text)
	if m == nil {
		return 0, fmt.Errorf("no line starts with %s", name)
	}
	return strconv.ParseFloat(string(m[1]), 64)
}

// memory returns the MiB that a process has in RAM, apart from files that the kernel can drop.
func memory(pid int) (float64, error) {
	bytes, err := harness.AnonymousBytes(pid)
	return float64(bytes) / (1 << 20), err
}
