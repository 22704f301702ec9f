package brief

import (
	"strings"
	"testing"
)

func TestWhatIsLeftOutShows(t *testing.T) {
	long := strings.Repeat("长", maxQuoted)
	for _, c := range [][2]string{
		{Quote(long), `"` + long + `"`},
		{Quote(long + "a"), `"` + long + `"...`},
		{List([]string{"a", "b"}, ", ", 2), "a, b"},
		{List([]string{"a", "b", "c"}, "; ", 2), "a; b; and 1 more"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}
