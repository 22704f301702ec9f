package suggest

import (
	"strings"
	"testing"
)

func TestHint(t *testing.T) {
	policies := []string{"legacy", "maxoffset", "timestamp"}
	for _, c := range []struct {
		typed string
		valid []string
		want  string
	}{
		{"maxofset", policies, `did you mean "maxoffset"?`},
		{"Max-Offset", policies, `did you mean "maxoffset"?`},
		{"max", policies, `did you mean "maxoffset"?`},
		{"ues", []string{"rule", "use"}, `did you mean "use"?`},
		{"newest", policies, "choose from legacy, maxoffset, timestamp"},
		{strings.Repeat("legacy", 1000), policies, "choose from legacy, maxoffset, timestamp"},
		{"zzzz", strings.Split("abcdefghijklmn", ""), "choose from a, b, c, d, e, f, g, h, i, j, k, l and 2 more"},
		{"x", nil, ""},
	} {
		if got := Hint(c.typed, c.valid); got != c.want {
			t.Errorf("Hint(%.20q) = %q, want %q", c.typed, got, c.want)
		}
	}
}
