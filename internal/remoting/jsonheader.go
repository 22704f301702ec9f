package remoting

import (
	"math"
	"unicode/utf16"
	"unicode/utf8"
)

// maxDepth bounds nesting in the parts of a header that we pass over.
const maxDepth = 32

// decodeJSON is written by hand because encoding/json would cost several times
// as much as all the rest of a send.
func (c *Command) decodeJSON(header []byte) error {
	s := scanner{in: header}
	for more := s.open('{', '}'); more; more = s.next('}') {
		name := s.key()
		if s.null() {
			continue
		}
		switch string(name) {
		case "code":
			c.Code = Code(s.int32())
		case "version":
			c.Version = s.int32()
		case "opaque":
			c.Opaque = s.int32()
		case "flag":
			c.Flag = s.int32()
		case "remark":
			c.Remark = string(s.string())
		case "language":
			c.Language = languageNamed(s.scalar())
		case "extFields":
			c.decodeJSONFields(&s)
		default:
			s.skip(0)
		}
	}
	if s.peek(); s.at < len(s.in) {
		s.fail("the end")
	}
	if s.want != "" {
		return malformed("header", "expected %s at byte %d", s.want, s.failedAt)
	}
	return nil
}

func (c *Command) decodeJSONFields(s *scanner) {
	for more := s.open('{', '}'); more; more = s.next('}') {
		c.takePlainFields(s)
		name := s.key()
		switch {
		case s.null():
		case len(c.Fields) == MaxFields:
			s.fail("fewer fields")
		default:
			c.add(name, s.scalar())
		}
	}
}

// takePlainFields takes fields for as long as they are written `"name":"value",` with no escape, as nearly all are.
func (c *Command) takePlainFields(s *scanner) {
	for in, at := s.in, s.at; at < len(in) && in[at] == '"' && len(c.Fields) < MaxFields; s.at = at {
		name := nextDelimiter(in, at+1)
		if name+3 > len(in) || string(in[name:name+3]) != `":"` {
			return
		}
		value := nextDelimiter(in, name+3)
		if value+2 > len(in) || string(in[value:value+2]) != `",` {
			return
		}
		c.add(in[at+1:name:name], in[name+3:value:value])
		at = value + 2
	}
}

// scanner reads JSON. After its first failure it behaves as if at the end.
type scanner struct {
	in       []byte
	at       int
	want     string // what the first failure expected
	failedAt int
}

func (s *scanner) fail(want string) {
	if s.want == "" {
		s.want, s.failedAt = want, s.at
	}
	s.at = len(s.in)
}

// peek passes over white space and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.in); s.at++ {
		if c := s.in[s.at]; c > ' ' || !isSpace(c) {
			return c
		}
	}
	return 0
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

func (s *scanner) accept(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.at++
	return true
}

// open enters an object or array, and reports whether it has a first element.
func (s *scanner) open(opening, closing byte) bool {
	if !s.accept(opening) {
		s.fail("an object")
		return false
	}
	return !s.accept(closing)
}

// next reports whether another element follows.
func (s *scanner) next(closing byte) bool {
	if s.accept(',') {
		return true
	}
	if !s.accept(closing) {
		s.fail("a comma or a closing bracket")
	}
	return false
}

func (s *scanner) key() []byte {
	name := s.string()
	if !s.accept(':') {
		s.fail("a colon")
	}
	return name
}

func (s *scanner) null() bool {
	if s.peek() != 'n' {
		return false
	}
	if string(s.word()) != "null" {
		s.fail("a value")
	}
	return true
}

// scalar returns a string's content, or the text of a number or a boolean:
// Java reads those as fields too.
func (s *scanner) scalar() []byte {
	if s.peek() == '"' {
		return s.string()
	}
	word := s.word()
	if string(word) != "true" && string(word) != "false" && !isNumber(word) {
		s.fail("a string, a number or a boolean")
	}
	return word
}

func (s *scanner) word() []byte {
	from := s.at
	for ; s.at < len(s.in); s.at++ {
		if c := s.in[s.at]; c == ',' || c == '}' || c == ']' || c <= ' ' {
			break
		}
	}
	return s.in[from:s.at:s.at]
}

func (s *scanner) int32() int32 {
	n, ok := parseInt(s.scalar())
	if !ok || n < math.MinInt32 || n > math.MaxInt32 {
		s.fail("a 32-bit integer")
	}
	return int32(n)
}

func (s *scanner) skip(depth int) {
	switch c := s.peek(); {
	case depth > maxDepth:
		s.fail("less nesting")
	case c == '{':
		for more := s.open('{', '}'); more; more = s.next('}') {
			s.key()
			s.skip(depth + 1)
		}
	case c == '[':
		for more := s.open('[', ']'); more; more = s.next(']') {
			s.skip(depth + 1)
		}
	case !s.null():
		s.scalar()
	}
}

// string reads a string. No escape is shorter than what it stands for, so the
// content is rewritten where it lies.
func (s *scanner) string() []byte {
	if !s.accept('"') {
		s.fail("a string")
		return nil
	}
	in, from := s.in, s.at
	read := nextDelimiter(in, from)
	for write := read; read < len(in); {
		if in[read] == '"' {
			s.at = read + 1
			return in[from:write:write]
		}
		r, size := unescape(in[read:])
		if size == 0 {
			s.at = read
			s.fail("an escape")
			return nil
		}
		write += utf8.EncodeRune(in[write:], r)
		end := nextDelimiter(in, read+size)
		write += copy(in[write:], in[read+size:end])
		read = end
	}
	s.fail("a string that ends")
	return nil
}

var shortEscapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// unescape reads the escape that b begins with. A size of 0 means a bad one.
func unescape(b []byte) (r rune, size int) {
	if len(b) > 1 && shortEscapes[b[1]] != 0 {
		return rune(shortEscapes[b[1]]), 2
	}
	if r = codeUnit(b); r < 0 {
		return 0, 0
	}
	if !utf16.IsSurrogate(r) {
		return r, 6
	}
	if r = utf16.DecodeRune(r, codeUnit(b[6:])); r != utf8.RuneError {
		return r, 12
	}
	return utf8.RuneError, 6
}

// codeUnit reads \uXXXX, or returns -1.
func codeUnit(b []byte) rune {
	if len(b) < 6 || b[0] != '\\' || b[1] != 'u' {
		return -1
	}
	var r rune
	for _, c := range b[2:6] {
		switch lower := c | 0x20; {
		case '0' <= c && c <= '9':
			r = r<<4 | rune(c-'0')
		case 'a' <= lower && lower <= 'f':
			r = r<<4 | rune(lower-'a'+10)
		default:
			return -1
		}
	}
	return r
}

func isNumber(b []byte) bool {
	skip := func(one, other byte) bool {
		found := len(b) > 0 && (b[0] == one || b[0] == other)
		if found {
			b = b[1:]
		}
		return found
	}
	digits := func() bool {
		before := len(b)
		for len(b) > 0 && '0' <= b[0] && b[0] <= '9' {
			b = b[1:]
		}
		return len(b) < before
	}
	skip('-', '-')
	ok := skip('0', '0') || digits()
	if ok && skip('.', '.') {
		ok = digits()
	}
	if ok && skip('e', 'E') {
		skip('+', '-')
		ok = digits()
	}
	return ok && len(b) == 0
}
