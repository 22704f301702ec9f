package remoting

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

// holds requires try to succeed at a limit, and to find one more malformed.
func holds(t *testing.T, what string, limit int, try func(n int) error) {
	t.Helper()
	if err := try(limit); err != nil {
		t.Errorf("%s, at the limit: %v", what, err)
	}
	if err := try(limit + 1); !errors.Is(err, ErrMalformed) {
		t.Errorf("%s, past the limit: %v", what, err)
	}
}

func brackets(n int) string { return strings.Repeat("[", n) + "0" + strings.Repeat("]", n) }

// Limit: A frame's header
func TestHeaderLimits(t *testing.T) {
	for _, inBinary := range []bool{false, true} {
		holds(t, "fields", 256, func(n int) error {
			fields := make([]Field, n)
			for i := range fields {
				fields[i] = Int(fmt.Sprint("f", i), i)
			}
			return new(Command).Decode(AppendFrame(nil, Header{Binary: inBinary}, nil, fields...))
		})
	}
	holds(t, "depth", 32, func(n int) error { return new(Command).decodeJSON([]byte(`{"code":1,"x":` + brackets(n) + "}")) })
}

// Limit: A JSON body
func TestBodyLimits(t *testing.T) {
	read := func(body string) error { return Unmarshal([]byte(body), &struct{}{}) }
	holds(t, "objects", 250_000, func(n int) error { return read(`{"x":[{}` + strings.Repeat(",{}", n-2) + "]}") })
	holds(t, "commas", 1_000_000, func(n int) error { return read(`{"x":[0` + strings.Repeat(",0", n) + "]}") })
	holds(t, "depth", 10_000, func(n int) error { return read(`{"x":` + brackets(n-1) + "}") })
}
