package remoting

import (
	"bytes"
	"math"
)

// Bounds on what one Command remembers for Reader.Name.
const (
	maxNames      = 1024
	maxNameLength = 255
)

// Reader reads a header's fields as typed values. It keeps its first failure,
// so a handler reads all that it needs and then checks Err once. As in Java's
// binary decoder, an empty value counts as none; of several, the last wins.
type Reader struct {
	command *Command
	err     error
}

// Read returns a Reader of c's fields.
func (c *Command) Read() Reader { return Reader{command: c} }

// Field returns a view of a field's value, or nil.
func (c *Command) Field(name string) []byte {
	last := len(c.Fields)
	if len(name) == 1 && name[0]-'a' < 26 {
		last = int(c.lettered[name[0]-'a'])
	} else {
		for last > 0 && string(c.Fields[last-1].Name) != name {
			last--
		}
	}
	if last == 0 || len(c.Fields[last-1].Value) == 0 {
		return nil
	}
	return c.Fields[last-1].Value
}

// Err is nil, or an *Error that names the first missing or bad field.
func (r *Reader) Err() error { return r.err }

// Has reports whether a field has a value.
func (r *Reader) Has(name string) bool { return r.command.Field(name) != nil }

// Bytes returns a view of a mandatory field.
func (r *Reader) Bytes(name string) []byte {
	value := r.command.Field(name)
	if value == nil && r.err == nil {
		r.err = Errorf(InvalidParameter, "field %q is missing", name)
	}
	return value
}

// OptionalBytes returns a view of a field, or nil.
func (r *Reader) OptionalBytes(name string) []byte { return r.command.Field(name) }

// String returns a copy of a mandatory field.
func (r *Reader) String(name string) string { return string(r.Bytes(name)) }

// OptionalString returns a copy of a field, or "".
func (r *Reader) OptionalString(name string) string { return string(r.command.Field(name)) }

// Name is String for values that recur, such as topics and groups: it allocates
// only the first time that the Command meets one. The result may be kept.
func (r *Reader) Name(name string) string { return r.command.intern(r.Bytes(name)) }

// OptionalName is Name, or "" if there is no such field.
func (r *Reader) OptionalName(name string) string { return r.command.intern(r.command.Field(name)) }

func (c *Command) intern(value []byte) string {
	if len(value) == 0 || len(value) > maxNameLength {
		return string(value)
	}
	if known, ok := c.names[string(value)]; ok {
		return known
	}
	if c.names == nil || len(c.names) == maxNames {
		c.names, c.nameBytes = map[string]string{}, 0
	}
	kept := string(value)
	c.names[kept], c.nameBytes = kept, c.nameBytes+len(kept)
	return kept
}

// Int64 returns a mandatory number.
func (r *Reader) Int64(name string) int64 {
	return r.number(name, r.Bytes(name), 0, math.MaxInt64)
}

// OptionalInt64 returns a number, or fallback if there is no such field.
func (r *Reader) OptionalInt64(name string, fallback int64) int64 {
	return r.number(name, r.command.Field(name), fallback, math.MaxInt64)
}

// Int32 returns a mandatory number.
func (r *Reader) Int32(name string) int32 {
	return int32(r.number(name, r.Bytes(name), 0, math.MaxInt32))
}

// OptionalInt32 returns a number, or fallback if there is no such field.
func (r *Reader) OptionalInt32(name string, fallback int32) int32 {
	return int32(r.number(name, r.command.Field(name), int64(fallback), math.MaxInt32))
}

// Int is Int32 as an int.
func (r *Reader) Int(name string) int { return int(r.Int32(name)) }

// OptionalInt is OptionalInt32 as an int.
func (r *Reader) OptionalInt(name string, fallback int) int {
	return int(r.number(name, r.command.Field(name), int64(fallback), math.MaxInt32))
}

// OptionalBool returns a truth value, or fallback if there is no such field.
func (r *Reader) OptionalBool(name string, fallback bool) bool {
	switch value := r.command.Field(name); {
	case value == nil:
		return fallback
	case bytes.EqualFold(value, []byte("true")), string(value) == "1": // C++ clients send digits
		return true
	case bytes.EqualFold(value, []byte("false")), string(value) == "0":
		return false
	default:
		r.Reject(name, "true or false")
		return false
	}
}

// Reject records that a field's value is not what was wanted.
func (r *Reader) Reject(name, want string) {
	if r.err == nil {
		r.err = Errorf(InvalidParameter, "field %q is %.40q, and should be %s", name, r.command.Field(name), want)
	}
}

func (r *Reader) number(name string, value []byte, fallback, limit int64) int64 {
	if value == nil {
		return fallback
	}
	n, ok := parseInt(value)
	if ok && -limit-1 <= n && n <= limit {
		return n
	}
	if limit == math.MaxInt32 {
		r.Reject(name, "a 32-bit integer")
	} else {
		r.Reject(name, "a 64-bit integer")
	}
	return 0
}

// parseInt is strconv.ParseInt for bytes, in base 10.
func parseInt(b []byte) (int64, bool) {
	negative := len(b) > 0 && b[0] == '-'
	if negative || len(b) > 0 && b[0] == '+' {
		b = b[1:]
	}
	var n uint64
	for _, c := range b {
		if c < '0' || c > '9' || n > math.MaxInt64/10 {
			return 0, false
		}
		n = n*10 + uint64(c-'0')
	}
	if negative {
		return -int64(n), len(b) > 0 && n <= -math.MinInt64
	}
	return int64(n), len(b) > 0 && n <= math.MaxInt64
}
