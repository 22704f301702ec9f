package config

import (
	"strings"
	"testing"
)

// Limit: A secret or token
func TestSecretLimit(t *testing.T) {
	for size, fits := range map[int]bool{4096: true, 4097: false} {
		t.Setenv("SECRET", strings.Repeat("s", size))
		if _, err := (Secret{Env: "SECRET"}).ReadToken(); (err == nil) != fits {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
}
