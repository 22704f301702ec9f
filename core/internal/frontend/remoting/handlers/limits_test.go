package handlers

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tidemarkmq/tidemark/core/internal/catalog/access"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

// Limit: Rules of one user
func TestRuleLimits(t *testing.T) {
	for _, c := range []struct {
		rules, sources int
		fits           bool
	}{{1000, 1, true}, {1001, 1, false}, {1, 64, true}, {1, 65, false}} {
		entries := make([]remoting.ACLEntry, c.rules)
		for i := range entries {
			entries[i] = aclEntryOf(fmt.Sprint("Topic:t", i), "Pub", "Allow", slices.Repeat([]string{"127.0.0.1"}, c.sources)...)
		}
		if err := grant(new(access.User), acl(entries...)); (err == nil) != c.fits {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
