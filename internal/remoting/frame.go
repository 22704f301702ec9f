// Package remoting is RocketMQ's remoting protocol: frames, codes, the JSON
// dialect of bodies, and message records.
//
// A frame is: i32 length of the rest, u8 header type, u24 header length, header, body.
package remoting

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
)

const (
	// MaxFrameSize is the Java client's limit too. It includes the length word.
	MaxFrameSize = 16 << 20
	// MaxFields bounds a header's fields. Stock clients send about twenty at most.
	MaxFields = 256
	// Version is what we report as ours: RocketMQ 5.5.0, as an ordinal of MQVersion.
	Version = 513

	prefixSize = 8
	typeJSON   = 0
	typeBinary = 1
)

// Bits of Header.Flag.
const (
	FlagResponse = 1
	FlagOneway   = 2
)

// ErrMalformed is wrapped by every refusal of bytes that break the protocol.
var ErrMalformed = errors.New("malformed")

var be = binary.BigEndian

func malformed(what, format string, args ...any) error {
	return fmt.Errorf("%w %s: %s", ErrMalformed, what, fmt.Sprintf(format, args...))
}

// Header is the part of a frame that every request and response has.
type Header struct {
	Code     Code
	Language Language
	Version  int32
	Opaque   int32 // pairs a response with its request
	Flag     int32
	Remark   string
	Binary   bool // the ROCKETMQ header type, not JSON
}

// IsResponse tells a response from a request.
func (h *Header) IsResponse() bool { return h.Flag&FlagResponse != 0 }

// IsOneway reports whether the sender wants no response.
func (h *Header) IsOneway() bool { return h.Flag&FlagOneway != 0 }

// Pair is one decoded field of a header.
type Pair struct{ Name, Value []byte }

// Command is a decoded frame. Fields and Body alias the frame's bytes. Decoding
// into the same Command again and again allocates nothing, remarks aside.
type Command struct {
	Header
	Fields []Pair
	Body   []byte

	lettered  [26]uint16        // for the names of one letter, which sends have: the last such field's index, from 1
	names     map[string]string // see Reader.Name
	nameBytes int
}

func (c *Command) add(name, value []byte) {
	if c.Fields = append(c.Fields, Pair{name, value}); len(name) == 1 && name[0]-'a' < 26 {
		c.lettered[name[0]-'a'] = uint16(len(c.Fields))
	}
}

// FrameSize returns the whole size of the frame that b begins with, or 0 if b
// is too short to tell. It refuses an impossible frame by its first bytes.
func FrameSize(b []byte) (int, error) {
	if len(b) < 4 {
		return 0, nil
	}
	size := int64(be.Uint32(b)) + 4
	if size < prefixSize || size > MaxFrameSize {
		return 0, malformed("frame", "it claims %d bytes, and the range is %d to %d", size, prefixSize, MaxFrameSize)
	}
	if len(b) >= prefixSize {
		if b[4] != typeJSON && b[4] != typeBinary {
			return 0, malformed("frame", "unknown header type %d", b[4])
		}
		if n := headerSize(b); prefixSize+int64(n) > size {
			return 0, malformed("frame", "a header of %d bytes in a frame of %d", n, size)
		}
	}
	return int(size), nil
}

func headerSize(frame []byte) int { return int(be.Uint32(frame[4:]) & 0xFFFFFF) }

// Decode fills c from exactly one frame. It resolves JSON escapes in place, so
// the same bytes cannot be decoded twice.
func (c *Command) Decode(frame []byte) error {
	size, err := FrameSize(frame)
	if err != nil {
		return err
	}
	if size == 0 || size != len(frame) {
		return malformed("frame", "it claims %d bytes and has %d", size, len(frame))
	}
	bodyAt := prefixSize + headerSize(frame)
	c.Header = Header{Binary: frame[4] == typeBinary}
	c.Fields, c.lettered = c.Fields[:0], [26]uint16{}
	c.Body = frame[bodyAt:size:size]
	if c.Binary {
		return c.decodeBinary(frame[prefixSize:bodyAt])
	}
	return c.decodeJSON(frame[prefixSize:bodyAt])
}

func (c *Command) decodeBinary(header []byte) error {
	in := cursor{rest: header}
	c.Code = Code(in.int16())
	c.Language = Language(in.uint8())
	c.Version = int32(in.int16())
	c.Opaque = in.int32()
	c.Flag = in.int32()
	c.Remark = string(in.take(int(in.int32())))
	fields := cursor{rest: in.take(int(in.int32()))}
	for len(fields.rest) > 0 {
		if len(c.Fields) == MaxFields {
			return malformed("header", "more than %d fields", MaxFields)
		}
		name := fields.take(int(fields.int16()))
		c.add(name, fields.take(int(fields.int32())))
	}
	if in.short || fields.short {
		return malformed("header", "a length runs past its end")
	}
	return nil
}

// Clone returns a copy that shares no bytes with c.
func (c *Command) Clone() *Command {
	clone := &Command{Header: c.Header, Fields: make([]Pair, len(c.Fields)), Body: bytes.Clone(c.Body), lettered: c.lettered}
	for i, f := range c.Fields {
		clone.Fields[i] = Pair{bytes.Clone(f.Name), bytes.Clone(f.Value)}
	}
	return clone
}

// Release drops c's views of the last frame, so that its buffer can be freed.
func (c *Command) Release() {
	clear(c.Fields[:cap(c.Fields)])
	c.Fields, c.Body, c.lettered = c.Fields[:0], nil, [26]uint16{}
}

// Remembers is about how much memory c keeps from one frame to the next.
func (c *Command) Remembers() int { return c.nameBytes + 64*len(c.names) + 48*cap(c.Fields) }

// Forget is Release, and frees what c remembers too.
func (c *Command) Forget() { *c = Command{Header: c.Header} }

// Err returns nil for a successful response, and otherwise an *Error.
func (c *Command) Err() error {
	if c.Code == Success {
		return nil
	}
	return &Error{Code: c.Code, Remark: c.Remark}
}

// cursor reads big-endian values. Past the end it gives zeros and sets short,
// so a decoder reads straight through and checks once.
type cursor struct {
	rest  []byte
	short bool
}

func (c *cursor) take(n int) []byte {
	if n < 0 || n > len(c.rest) {
		c.rest, c.short = nil, true
		return nil
	}
	b := c.rest[:n:n]
	c.rest = c.rest[n:]
	return b
}

func (c *cursor) uint8() uint8 {
	if b := c.take(1); len(b) == 1 {
		return b[0]
	}
	return 0
}

func (c *cursor) int16() int16 {
	if b := c.take(2); len(b) == 2 {
		return int16(be.Uint16(b))
	}
	return 0
}

func (c *cursor) int32() int32 {
	if b := c.take(4); len(b) == 4 {
		return int32(be.Uint32(b))
	}
	return 0
}

func (c *cursor) int64() int64 {
	if b := c.take(8); len(b) == 8 {
		return int64(be.Uint64(b))
	}
	return 0
}
