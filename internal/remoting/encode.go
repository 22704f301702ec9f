package remoting

import (
	"strconv"
	"unicode/utf8"
)

// Field is a header field to be written. The zero Field writes nothing, which
// suits an optional one. Passing Fields to a variadic call allocates nothing.
type Field struct {
	name     string
	text     string
	raw      []byte
	number   int64
	isNumber bool
}

// String makes a field of text.
func String(name, value string) Field { return Field{name: name, text: value} }

// Bytes makes a field of text that is held as bytes.
func Bytes(name string, value []byte) Field { return Field{name: name, raw: value} }

// Int makes a field of a number.
func Int[T ~int | ~int32 | ~int64](name string, value T) Field {
	return Field{name: name, number: int64(value), isNumber: true}
}

// Bool makes a field of a truth value.
func Bool(name string, value bool) Field { return String(name, strconv.FormatBool(value)) }

// AppendFrame adds a whole frame to dst.
func AppendFrame(dst []byte, h Header, body []byte, fields ...Field) []byte {
	return append(AppendHead(dst, h, len(body), fields...), body...)
}

// AppendHead adds a frame to dst, all but its body of bodySize bytes. The
// caller keeps the frame within MaxFrameSize.
func AppendHead(dst []byte, h Header, bodySize int, fields ...Field) []byte {
	start := len(dst)
	dst = be.AppendUint64(dst, 0)
	kind := byte(typeJSON)
	if h.Binary {
		kind, dst = typeBinary, appendBinaryHeader(dst, &h, fields)
	} else {
		dst = appendJSONHeader(dst, &h, fields)
	}
	size := len(dst) - start - prefixSize
	be.PutUint32(dst[start:], uint32(4+size+bodySize))
	be.PutUint32(dst[start+4:], uint32(size))
	dst[start+4] = kind
	return dst
}

func appendBinaryHeader(dst []byte, h *Header, fields []Field) []byte {
	dst = append(be.AppendUint16(dst, uint16(h.Code)), byte(h.Language))
	dst = be.AppendUint16(dst, uint16(h.Version))
	dst = be.AppendUint32(dst, uint32(h.Opaque))
	dst = be.AppendUint32(dst, uint32(h.Flag))
	dst = append(be.AppendUint32(dst, uint32(len(h.Remark))), h.Remark...)
	dst = be.AppendUint32(dst, 0)
	fieldsAt := len(dst)
	for i := range fields {
		f := &fields[i]
		if f.name == "" {
			continue
		}
		dst = append(be.AppendUint16(dst, uint16(len(f.name))), f.name...)
		dst = be.AppendUint32(dst, 0)
		valueAt := len(dst)
		if f.isNumber {
			dst = strconv.AppendInt(dst, f.number, 10)
		} else {
			dst = append(append(dst, f.text...), f.raw...)
		}
		be.PutUint32(dst[valueAt-4:], uint32(len(dst)-valueAt))
	}
	be.PutUint32(dst[fieldsAt-4:], uint32(len(dst)-fieldsAt))
	return dst
}

// appendJSONHeader writes the keys that the Java client writes, in its order.
func appendJSONHeader(dst []byte, h *Header, fields []Field) []byte {
	dst = strconv.AppendInt(append(dst, `{"code":`...), int64(h.Code), 10)
	dst = append(dst, `,"extFields":{`...)
	first := len(dst)
	for i := range fields {
		f := &fields[i]
		if f.name == "" {
			continue
		}
		if len(dst) > first {
			dst = append(dst, ',')
		}
		dst = append(appendEscaped(append(dst, '"'), f.name), `":"`...)
		switch {
		case f.isNumber:
			dst = strconv.AppendInt(dst, f.number, 10)
		case f.raw != nil:
			dst = appendEscaped(dst, f.raw)
		default:
			dst = appendEscaped(dst, f.text)
		}
		dst = append(dst, '"')
	}
	dst = strconv.AppendInt(append(dst, `},"flag":`...), int64(h.Flag), 10)
	dst = append(append(dst, `,"language":"`...), h.Language.String()...)
	dst = strconv.AppendInt(append(dst, `","opaque":`...), int64(h.Opaque), 10)
	if h.Remark != "" {
		dst = append(appendEscaped(append(dst, `,"remark":"`...), h.Remark), '"')
	}
	dst = append(dst, `,"serializeTypeCurrentRPC":"JSON","version":`...)
	return append(strconv.AppendInt(dst, int64(h.Version), 10), '}')
}

// appendEscaped writes the content of a JSON string. Bytes that are not UTF-8
// become U+FFFD, since a client that cannot read a header drops the connection.
func appendEscaped[T string | []byte](dst []byte, s T) []byte {
	const hex = "0123456789abcdef"
	plain := 0 // s[plain:i] is yet to be copied
	for i := nextEscape(s, 0); i < len(s); i = nextEscape(s, plain) {
		dst = append(dst, s[plain:i]...)
		switch c := s[i]; {
		case c < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		case c < utf8.RuneSelf:
			dst = append(dst, '\\', c)
		default:
			var window [utf8.UTFMax]byte
			r, size := utf8.DecodeRune(window[:copy(window[:], s[i:])])
			dst = utf8.AppendRune(dst, r)
			i += size - 1
		}
		plain = i + 1
	}
	return append(dst, s[plain:]...)
}
