package filter

import (
	"errors"
	"strings"
	"testing"
)

// Limit: Nesting in a filter
func TestDepthLimit(t *testing.T) {
	for depth, want := range map[int]error{256: nil, 257: ErrInvalid} {
		brackets := depth - 1 // the comparison counts too
		if _, err := SQL(strings.Repeat("(", brackets) + "n = 5" + strings.Repeat(")", brackets)); !errors.Is(err, want) {
			t.Errorf("%d deep: %v", depth, err)
		}
	}
}
