package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"
)

// Where the keys that seal stored users' passwords are, unless the configuration names another source.
const (
	SealingVariable = "TIDEMARK_SEALING_KEY"
	SealingFileName = "sealing.key" // in Config.Dir
)

// The limits of a source of keys. A key is as long as replication's secret must be, so that one can serve as the other.
const (
	minSealingKey  = 16
	maxSealingKeys = 16
)

// SealingFile is the file of keys that is read without being named.
func (c *Config) SealingFile() string { return filepath.Join(c.Dir, SealingFileName) }

// ReadSealingKeys gives those of the configured source or else of SealingVariable, and then those of SealingFile if it exists.
func (c *Config) ReadSealingKeys() ([]string, error) {
	source := c.ACL.SealingKey
	if source == (Secret{}) && os.Getenv(SealingVariable) != "" {
		source.Env = SealingVariable
	}
	named, err := c.readSealingKeys(source)
	if err != nil {
		return nil, fmt.Errorf("the sealing key: %w", err)
	}
	var found Secret
	if _, err := os.Lstat(c.SealingFile()); err == nil { // a directory that may not be entered has no key for us
		found.File = c.SealingFile()
	}
	beside, err := c.readSealingKeys(found)
	if err != nil {
		return nil, fmt.Errorf("the sealing key: %w", err)
	}
	return append(named, beside...), nil
}

func (c *Config) readSealingKeys(s Secret) (keys []string, err error) {
	if s == (Secret{}) {
		return nil, nil
	}
	source, text, err := s.text()
	if err != nil {
		return nil, err
	}
	if s.File != "" && c.InDataDir(s.File) {
		return nil, fmt.Errorf("%s is inside the data directory, so every copy of that would reveal the passwords; move it out", s.File)
	}
	for i, line := range strings.Split(text, "\n") {
		switch line = strings.TrimSpace(line); {
		case line == "", strings.HasPrefix(line, "# "): // a comment would make a key that is easily guessed
		case len(line) < minSealingKey || len(line) > MaxSecretSize || strings.ContainsFunc(line, unicode.IsControl):
			return nil, fmt.Errorf(`line %d of %s is not a key, which is %d to %d bytes of text; "openssl rand -hex 32" makes a good one`,
				i+1, source, minSealingKey, MaxSecretSize)
		default:
			keys = append(keys, line)
		}
	}
	if len(keys) == 0 || len(keys) > maxSealingKeys {
		return nil, fmt.Errorf("%s should hold 1 to %d keys, one on each line", source, maxSealingKeys)
	}
	return keys, nil
}

// InDataDir reports whether a path that exists is the data directory or is under it, whatever links lead there.
func (c *Config) InDataDir(path string) bool {
	data, err := os.Stat(c.DataDir)
	if err != nil {
		return false
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && os.SameFile(info, data) {
			return true
		}
	}
	return false
}
