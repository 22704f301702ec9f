package remoting

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"hash"
	"slices"
	"strconv"
	"strings"
)

// The fields that a signed request has.
const (
	AccessKeyField = "AccessKey"
	signatureField = "Signature"
)

// Signer makes and checks one user's signatures: HMAC-SHA1 over the values of a
// request's fields, in the order of their names, and then its body. It allocates
// nothing once warm, and is for one goroutine at a time.
type Signer struct {
	accessKey string
	mac       hash.Hash

	fields    []Field
	order     []int
	text      []byte
	sum       [sha1.Size]byte
	signature [28]byte
}

// NewSigner returns the Signer of a user.
func NewSigner(accessKey, secret string) *Signer {
	return &Signer{accessKey: accessKey, mac: hmac.New(sha1.New, []byte(secret))}
}

// Sign returns fields with the user's name and signature added. The result is
// valid until the next call. A nil Signer adds nothing.
func (s *Signer) Sign(body []byte, fields []Field) []Field {
	if s == nil {
		return fields
	}
	s.fields = append(append(s.fields[:0], String(AccessKeyField, s.accessKey)), fields...)
	s.arrange(len(s.fields), func(a, b int) int { return strings.Compare(s.fields[a].name, s.fields[b].name) })
	s.text = s.text[:0]
	for _, i := range s.order {
		if f := &s.fields[i]; f.isNumber {
			s.text = strconv.AppendInt(s.text, f.number, 10)
		} else {
			s.text = append(append(s.text, f.text...), f.raw...)
		}
	}
	s.fields = append(s.fields, Bytes(signatureField, s.digest(body)))
	return s.fields
}

// Verify reports whether c carries the user's signature.
func (s *Signer) Verify(c *Command) bool {
	s.arrange(len(c.Fields), func(a, b int) int { return bytes.Compare(c.Fields[a].Name, c.Fields[b].Name) })
	if s.matches(c, "") {
		return true
	}
	// Go clients send the first without signing it, and Java clients up to 4.9.3 the second.
	for _, unsigned := range [...]string{"SecurityToken", "_UNIQUE_KEY_QUERY"} {
		if c.Field(unsigned) != nil && s.matches(c, unsigned) {
			return true
		}
	}
	return false
}

// arrange leaves in s.order the indexes of n fields, by name and then by place.
// A client writes its fields in one order, so the last result usually still holds.
func (s *Signer) arrange(n int, byName func(a, b int) int) {
	if len(s.order) != n {
		s.order = s.order[:0]
		for i := range n {
			s.order = append(s.order, i)
		}
	}
	compare := func(a, b int) int { return cmp.Or(byName(a, b), a-b) }
	if !slices.IsSortedFunc(s.order, compare) {
		slices.SortFunc(s.order, compare)
	}
}

func (s *Signer) matches(c *Command, unsigned string) bool {
	s.text = s.text[:0]
	for n, i := range s.order {
		// Java's binary header can hold a field twice. Only the last counts, here as in Field.
		f := &c.Fields[i]
		repeated := n+1 < len(s.order) && bytes.Equal(f.Name, c.Fields[s.order[n+1]].Name)
		if !repeated && string(f.Name) != signatureField && (unsigned == "" || string(f.Name) != unsigned) {
			s.text = append(s.text, f.Value...)
		}
	}
	return hmac.Equal(s.digest(c.Body), c.Field(signatureField))
}

func (s *Signer) digest(body []byte) []byte {
	s.mac.Reset()
	s.mac.Write(s.text)
	s.mac.Write(body)
	if cap(s.text) > 64<<10 {
		s.text = nil // one huge header must not stay with its connection
	}
	base64.StdEncoding.Encode(s.signature[:], s.mac.Sum(s.sum[:0]))
	return s.signature[:]
}
