package backupfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newIdentity(t testing.TB) *age.X25519Identity {
	id, err := age.GenerateX25519Identity()
	must(t, err)
	return id
}

func wrappings(id *age.X25519Identity) map[string]Wrapping {
	to := []age.Recipient{id.Recipient()}
	return map[string]Wrapping{"zstd": {Compress: true}, "age": {Recipients: to}, "both": {true, to}}
}

func wrap(t testing.TB, w Wrapping, content []byte) []byte {
	var out bytes.Buffer
	must(t, w.Write(&out, func(to io.Writer) error { _, err := to.Write(content); return err }))
	return out.Bytes()
}

// take reads as a backup's reader does: up to the last byte that it expects, and no further.
func take(file []byte, size int, ids ...age.Identity) ([]byte, error) {
	content := make([]byte, size)
	return content, Read(bytes.NewReader(file), ids, func(r io.Reader) error { _, err := io.ReadFull(r, content); return err })
}

func TestNoCutOrChangeGivesOtherBytes(t *testing.T) {
	id := newIdentity(t)
	for _, size := range []int{300, 64 << 10, 300 << 10} { // the second fills one of age's chunks exactly
		content := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(content[:size/2])
		for name, w := range wrappings(id) {
			file := wrap(t, w, content)
			if got, err := take(file, size, id); err != nil || !bytes.Equal(got, content) {
				t.Fatalf("%s of %d bytes does not come back: %v", name, size, err)
			}
			for at := len(ageMagic); at < len(file); at++ {
				if at%(1+len(file)/20) != 0 && at < len(file)-20 {
					continue
				}
				if _, err := take(file[:at], size, id); !errors.As(err, new(BrokenError)) {
					t.Errorf("%s of %d bytes, cut at %d of %d: %v", name, size, at, len(file), err)
				}
				changed := slices.Clone(file)
				changed[at] ^= 1
				// zstd has several ways to say the same, and checks only what it gives.
				if got, err := take(changed, size, id); err == nil && (name != "zstd" || !bytes.Equal(got, content)) {
					t.Errorf("%s of %d bytes, changed at %d of %d, is taken", name, size, at, len(file))
				}
			}
			if _, err := take(append(file, "and some more"...), size, id); !errors.As(err, new(BrokenError)) {
				t.Errorf("%s of %d bytes, with more after it: %v", name, size, err)
			}
		}
	}
}

func TestAFailedBackupDoesNotLookWhole(t *testing.T) {
	id, failure := newIdentity(t), errors.New("the broker broke off")
	for name, w := range wrappings(id) {
		var out bytes.Buffer
		err := w.Write(&out, func(to io.Writer) error { _, _ = to.Write(make([]byte, 1<<20)); return failure })
		read := Read(&out, []age.Identity{id}, func(r io.Reader) error { _, err := io.Copy(io.Discard, r); return err })
		if !errors.Is(err, failure) || read == nil {
			t.Errorf("%s: writing gave %v, and reading %v", name, err, read)
		}
	}
}

func TestKeysAsPeopleGiveThem(t *testing.T) {
	id, dir := newIdentity(t), t.TempDir()
	public, private := filepath.Join(dir, "age1.pub"), filepath.Join(dir, "key")
	must(t, os.WriteFile(public, fmt.Appendf(nil, "\ufeff# ours\r\n %s \r\n\r\n%s\r\n", newIdentity(t).Recipient(), id.Recipient()), 0o600))
	must(t, os.WriteFile(private, fmt.Appendf(nil, "\ufeff# created today\r\n%s\r\n", id), 0o600))
	ids, err := Identities(private)
	must(t, err)
	for _, given := range []string{public, id.Recipient().String() + "\n", strings.ToUpper(id.Recipient().String())} {
		to, err := Recipients(given)
		must(t, err)
		_, err = take(wrap(t, Wrapping{Recipients: to}, []byte("text")), 4, ids...)
		must(t, err)
	}
	second := func(_ any, err error) error { return err }
	for want, err := range map[string]error{
		"that is a private key":          second(Recipients(id.String())),
		"should hold age's public keys":  second(Recipients(private)),
		"malformed recipient":            second(Recipients("age1typo")),
		"no such file":                   second(Recipients("")),
		"should hold age's private keys": second(Identities(public)),
		"not the key itself":             second(Identities(id.String())),
	} {
		if err == nil || !strings.Contains(err.Error(), want) || isPrivate(err.Error()) {
			t.Errorf("want %q, and got %v", want, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	id := newIdentity(f)
	for _, w := range wrappings(id) {
		f.Add(wrap(f, w, []byte("a backup")))
	}
	f.Add([]byte("a backup"))
	f.Fuzz(func(t *testing.T, file []byte) {
		got, err := take(file, min(len(file), 8), id)
		if !bytes.HasPrefix(file, []byte(ageMagic)) && !bytes.HasPrefix(file, []byte(zstdMagic)) && (err != nil || !bytes.HasPrefix(file, got)) {
			t.Errorf("a plain file gives %q and %v", got, err)
		}
	})
}
