package remoting

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
)

// Bodies are what Java's fastjson writes: JSON, except that a map's keys may be
// bare numbers or whole objects. encoding/json does the work, and such keys
// pass through it as strings. On the way out they begin with bareMark, an
// escape that encoding/json never writes, so no user's text can pose as one.
const bareMark = `"\/`

// Marshal writes a body in the clients' dialect. It has no white space, because
// the Go client cuts some bodies as text.
func Marshal(v any) ([]byte, error) {
	rest, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	out := make([]byte, 0, len(rest))
	for {
		at := bytes.Index(rest, []byte(bareMark))
		if at < 0 {
			return append(out, rest...), nil
		}
		s := scanner{in: rest, at: at}
		out = append(append(out, rest[:at]...), s.string()[1:]...)
		rest = rest[s.at:]
	}
}

// MarshalStrict writes a body as standard JSON, with every key a string.
func MarshalStrict(v any) ([]byte, error) {
	marked, err := json.Marshal(v)
	return bytes.ReplaceAll(marked, []byte(bareMark), []byte(`"`)), err
}

// Limits of a body, which no real one reaches within a frame.
const maxBodyObjects, maxBodyValues = 250_000, 1_000_000

// Unmarshal reads a body in the clients' dialect, or in standard JSON.
func Unmarshal(body []byte, v any) error {
	// An item of three bytes can take a hundred in memory.
	if bytes.Count(body, []byte("{")) > maxBodyObjects || bytes.Count(body, []byte(",")) > maxBodyValues {
		return fmt.Errorf("%w body: the limit is %d objects and %d values", ErrMalformed, maxBodyObjects, maxBodyValues)
	}
	if !json.Valid(body) {
		body = quoteKeys(body)
	}
	if err := json.Unmarshal(body, v); err != nil {
		return fmt.Errorf("%w body: %w", ErrMalformed, err)
	}
	return nil
}

// quoteKeys makes a string of each key that is not one. It leaves all other
// faults for encoding/json to find.
func quoteKeys(in []byte) []byte {
	out := make([]byte, 0, len(in)+len(in)/4)
	var open []byte // the brackets that enclose this point
	atKey := false
	for len(in) > 0 {
		c, size := in[0], 1
		switch {
		case isSpace(c):
		case c == '"':
			size, atKey = stringSize(in), false
		case atKey && (c == '{' || c == '-' || '0' <= c && c <= '9'):
			size, atKey = bareKeySize(in), false
			out = append(appendEscaped(append(out, '"'), bytes.TrimSpace(in[:size])), '"')
			in = in[size:]
			continue
		case c == '{' || c == '[':
			open, atKey = append(open, c), c == '{'
		case (c == '}' || c == ']') && len(open) > 0:
			open, atKey = open[:len(open)-1], false
		default:
			atKey = c == ',' && len(open) > 0 && open[len(open)-1] == '{'
		}
		out, in = append(out, in[:size]...), in[size:]
	}
	return out
}

// stringSize measures the string that b begins with, quotes included.
func stringSize(b []byte) int {
	for i := 1; i < len(b); i++ {
		switch b[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(b)
}

// bareKeySize measures b up to the first colon outside any string or object.
func bareKeySize(b []byte) int {
	depth := 0
	for i := 0; i < len(b); i++ {
		switch b[i] {
		case '"':
			i += stringSize(b[i:]) - 1
		case '{':
			depth++
		case '}':
			depth--
		case ':':
			if depth <= 0 {
				return i
			}
		}
	}
	return len(b)
}

// marshalBare writes a map whose keys Marshal will leave unquoted.
func marshalBare[K comparable, V any](m map[K]V, compare func(a, b K) int) ([]byte, error) {
	out := []byte{'{'}
	for i, k := range slices.SortedFunc(maps.Keys(m), compare) {
		key, err := json.Marshal(k)
		if err != nil {
			return nil, err
		}
		value, err := json.Marshal(m[k])
		if err != nil {
			return nil, err
		}
		if i > 0 {
			out = append(out, ',')
		}
		out = appendEscaped(append(out, bareMark...), key)
		out = append(append(out, `":`...), value...)
	}
	return append(out, '}'), nil
}

// IntMap is a map that is written with bare integer keys.
type IntMap[V any] map[int64]V

// MarshalJSON is for Marshal and MarshalStrict only.
func (m IntMap[V]) MarshalJSON() ([]byte, error) { return marshalBare(m, cmp.Compare[int64]) }

// QueueMap is a map that is written with objects as keys.
type QueueMap[V any] map[MessageQueue]V

// MarshalJSON is for Marshal and MarshalStrict only.
func (m QueueMap[V]) MarshalJSON() ([]byte, error) { return marshalBare(m, MessageQueue.Compare) }

// UnmarshalJSON reads the keys that Unmarshal has made strings of.
func (m *QueueMap[V]) UnmarshalJSON(b []byte) error {
	var byText map[string]V
	if err := json.Unmarshal(b, &byText); err != nil {
		return err
	}
	*m = make(QueueMap[V], len(byText))
	for text, value := range byText {
		var queue MessageQueue
		if err := json.Unmarshal([]byte(text), &queue); err != nil {
			return fmt.Errorf("key %.60q: %w", text, err)
		}
		(*m)[queue] = value
	}
	return nil
}

// List is a slice that is written as [] when nil: Java clients trip over a null.
type List[T any] []T

// MarshalJSON implements json.Marshaler.
func (l List[T]) MarshalJSON() ([]byte, error) {
	if l == nil {
		return []byte("[]"), nil
	}
	return json.Marshal([]T(l))
}

// unmarshalEnum reads a Java enum, which fastjson takes by name or by ordinal.
func unmarshalEnum[T ~string](b []byte, into *T, byOrdinal ...T) error {
	if n, err := strconv.Atoi(string(b)); err == nil && 0 <= n && n < len(byOrdinal) {
		*into = byOrdinal[n]
		return nil
	}
	var name string
	err := json.Unmarshal(b, &name)
	*into = T(name)
	return err
}
