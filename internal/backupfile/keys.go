package backupfile

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"filippo.io/age"

	"github.com/tidemarkmq/tidemark/internal/config"
)

const maxKeyFile = 1 << 20

// Recipients gives the public key that given is, or those in the file that it names. No error quotes a private key.
func Recipients(given string) ([]age.Recipient, error) {
	key := strings.TrimSpace(given)
	switch {
	case isPrivate(key):
		return nil, errors.New(`that is a private key; give its public one, which begins with "age1"`)
	case strings.HasPrefix(strings.ToLower(key), "age1") && !strings.ContainsAny(key, "./"):
		return age.ParseRecipients(strings.NewReader(strings.ToLower(key)))
	}
	return readKeys(given, age.ParseRecipients, `public keys, as "age-keygen -y" prints them`)
}

// Identities reads the private keys in a file. There are none if path is empty.
func Identities(path string) ([]age.Identity, error) {
	switch {
	case path == "":
		return nil, nil
	case isPrivate(path):
		return nil, errors.New("give the name of an identity file, and not the key itself")
	}
	return readKeys(path, age.ParseIdentities, `private keys, as "age-keygen" writes them`)
}

func isPrivate(text string) bool { return strings.Contains(strings.ToUpper(text), "AGE-SECRET-KEY-") }

func readKeys[K any](path string, parse func(io.Reader) ([]K, error), what string) ([]K, error) {
	text, err := config.ReadText(path, maxKeyFile)
	if err != nil {
		return nil, err
	}
	lines := strings.Split(text, "\n")
	for i := range lines {
		lines[i] = strings.TrimSpace(lines[i])
	}
	keys, err := parse(strings.NewReader(strings.Join(lines, "\n")))
	if err != nil {
		return nil, fmt.Errorf("%s should hold age's %s: %w", path, what, err)
	}
	return keys, nil
}
