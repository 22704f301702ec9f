package access

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/tidemarkmq/tidemark/test/harness"
)

// shell runs a script beside the broker's files, with the broker as $0.
func (b *broker) shell(script string) {
	b.t.Helper()
	cmd := exec.Command("bash", "-eo", "pipefail", "-c", script, b.Binary)
	cmd.Dir = b.Dir
	if out, err := cmd.CombinedOutput(); err != nil {
		b.t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

func (b *broker) exits(status int, want string, args ...string) {
	b.t.Helper()
	out, err := b.Command(args...).CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != status {
		b.t.Errorf("%v should exit with %d: %v", args, status, err)
	}
	contains(b.t, string(out), want)
}

func TestCompressedAndEncryptedBackups(t *testing.T) {
	t.Parallel()
	b := start(t, backedUp)
	b.run(true, "send", "--user", "root", "orders", "a private order")
	b.shell(`age-keygen -o backup.key; age-keygen -y backup.key > backup.pub; age-keygen -o spare.key; age-keygen -o other.key
		"$0" backup plain
		"$0" backup named.zst
		"$0" backup encrypted --encrypt-to backup.pub
		"$0" backup - --compress --encrypt-to backup.pub --encrypt-to "$(age-keygen -y spare.key)" > both`)
	read := func(name string) []byte { return harness.Must(os.ReadFile(b.path(name)))(t) }
	if order := []byte("a private order"); !bytes.Contains(read("plain"), order) || bytes.Contains(read("encrypted"), order) {
		t.Error("the plain backup lacks the message, or the encrypted one shows it")
	}

	// The standard programs open ours, and we open theirs.
	b.shell(`zstd -dc named.zst | "$0" verify -
		age -d -i backup.key encrypted | "$0" verify -
		age -d -i spare.key both | zstd -d | "$0" verify -
		zstd -19 < plain | age -R backup.pub | "$0" restore - --identity backup.key --data-dir theirs`)

	other := prepare(t, rootOnly)
	other.run(true, "restore", b.path("both"), "--identity", b.path("backup.key"))
	must(t, other.Start())
	contains(t, other.run(true, "message", "--topic", "orders"), "a private order")

	refused := func(verifyStatus, restoreStatus int, want string, args ...string) {
		t.Helper()
		b.exits(verifyStatus, want, slices.Concat([]string{"verify"}, args)...)
		b.exits(restoreStatus, want, slices.Concat([]string{"restore", "--data-dir", "restored"}, args)...)
		if left, _ := os.ReadDir(b.path("restored")); len(left) > 0 {
			t.Fatalf("%v has left %v", args, left)
		}
	}
	refused(2, 2, "give its private key with --identity", "both")
	refused(1, 1, "no key in the identity file opens the backup", "both", "--identity", "other.key")
	for _, name := range []string{"plain", "named.zst", "encrypted", "both"} {
		file := read(name)
		b.write("bad", string(file[:len(file)-1]))
		refused(7, 1, "cut short", "bad", "--identity", "backup.key")
		file[len(file)-1] ^= 1 // in a wrapping's own checksum, which comes after the backup's last frame
		b.write("bad", string(file))
		refused(7, 1, "damaged", "bad", "--identity", "backup.key")
	}

	b.exits(2, "would not be encrypted", "backup", "never.age")
	b.exits(2, "should hold age's public keys", "backup", "never.age", "--encrypt-to", "backup.key")
	b.shell(`test -z "$(find . -name 'never*')"`)
}
