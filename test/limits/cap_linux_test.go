package limits

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tidemarkmq/tidemark/test/harness"
)

const memoryCap = 1 << 30

// capped starts a broker that the kernel gives no more than memoryCap. One that
// asks for more dies, which fails its test.
func capped(t testing.TB, toml ...string) *harness.Broker {
	t.Helper()
	b := start(t, "[storage]\nfsync = \"interval\"\nmin_free = \"1MiB\"\n"+strings.Join(toml, "\n"))
	must(t, unix.Prlimit(b.Pid(), unix.RLIMIT_DATA, &unix.Rlimit{Cur: memoryCap, Max: memoryCap}, nil))
	return b
}
