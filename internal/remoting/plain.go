package remoting

import (
	"encoding/binary"
	"math/bits"
)

// Most of a header is text that needs no escape, which is searched eight bytes at a time.
const (
	eachByte = 0x0101010101010101
	topBits  = 0x80 * eachByte
)

// below marks with its top bit the first byte of word that is under limit. Later marks may be false.
func below(word uint64, limit byte) uint64 { return (word - uint64(limit)*eachByte) &^ word & topBits }

// delimiters marks the first quote or backslash, as below does.
func delimiters(word uint64) uint64 {
	return below(word^'"'*eachByte, 1) | below(word^'\\'*eachByte, 1)
}

// nextDelimiter gives the index of the first quote or backslash in b from at on, or len(b).
func nextDelimiter(b []byte, at int) int {
	for ; at+8 <= len(b); at += 8 {
		if marks := delimiters(binary.LittleEndian.Uint64(b[at:])); marks != 0 {
			return at + bits.TrailingZeros64(marks)/8
		}
	}
	for at < len(b) && b[at] != '"' && b[at] != '\\' {
		at++
	}
	return at
}

// nextEscape gives the index of the first byte of s from at on that is not plain ASCII in a JSON string, or len(s).
func nextEscape[T string | []byte](s T, at int) int {
	for ; at+8 <= len(s); at += 8 {
		b := s[at : at+8]
		word := uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 | uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
		if marks := delimiters(word) | below(word, ' ') | word&topBits; marks != 0 {
			return at + bits.TrailingZeros64(marks)/8
		}
	}
	for at < len(s) && isPlain[s[at]] {
		at++
	}
	return at
}

var isPlain = func() (table [256]bool) {
	for c := ' '; c < 0x80; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()
