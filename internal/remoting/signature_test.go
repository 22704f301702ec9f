package remoting

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"testing"
)

func signedAs(t testing.TB, text string, fields ...Field) *Command {
	mac := hmac.New(sha1.New, []byte("secret"))
	mac.Write([]byte(text))
	fields = append(fields, String("Signature", base64.StdEncoding.EncodeToString(mac.Sum(nil))), String("AccessKey", "me"))
	c := new(Command)
	if err := c.Decode(AppendFrame(nil, Header{Binary: true}, []byte("body"), fields...)); err != nil {
		t.Fatal(err)
	}
	return c
}

func TestWhatASignatureCovers(t *testing.T) {
	s := NewSigner("me", "secret")
	a, b := String("a", "1"), Int("b", 2)
	for name, c := range map[string]struct {
		*Command
		valid bool
	}{
		"in the order of names":   {signedAs(t, "me12body", b, a), true},
		"another value":           {signedAs(t, "me13body", b, a), false},
		"another body":            {signedAs(t, "me12bodx", b, a), false},
		"a field added":           {signedAs(t, "me1body", a, b), false},
		"a field twice":           {signedAs(t, "me12body", a, b, a), true},
		"a field overridden":      {signedAs(t, "me12body", a, b, String("a", "9")), false},
		"a token, as Java signs":  {signedAs(t, "met1body", a, String("SecurityToken", "t")), true},
		"a token, as Go does":     {signedAs(t, "me1body", a, String("SecurityToken", "t")), true},
		"a query of an early 4.x": {signedAs(t, "me1body", a, Bool("_UNIQUE_KEY_QUERY", true)), true},
	} {
		if s.Verify(c.Command) != c.valid {
			t.Errorf("%s: want %v", name, c.valid)
		}
	}
	c := signedAs(t, "me12body", b, a)
	if allocs := testing.AllocsPerRun(100, func() { s.Verify(c); s.Sign(c.Body, []Field{a, b}) }); allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}

func FuzzSignature(f *testing.F) {
	f.Add("value", []byte("body"), int64(-7))
	f.Fuzz(func(t *testing.T, value string, body []byte, n int64) {
		s := NewSigner("me", "secret")
		var c Command
		if err := c.Decode(AppendFrame(nil, Header{Binary: true}, body, s.Sign(body, []Field{String("z", value), Int("A", n)})...)); err != nil {
			t.Fatal(err)
		}
		if !s.Verify(&c) || NewSigner("me", "other").Verify(&c) {
			t.Fatal("the wrong secret verifies it")
		}
		if c.Body = append(bytes.Clone(body), 0); s.Verify(&c) {
			t.Fatal("a changed body passes")
		}
	})
}

func BenchmarkVerify(b *testing.B) {
	s, body := NewSigner("me", "secret"), make([]byte, 1024)
	var fields []Field
	for _, name := range "abcdefghijkmn" {
		fields = append(fields, String(string(name), "0123456789"))
	}
	var c Command
	if err := c.Decode(AppendFrame(nil, Header{}, body, s.Sign(body, fields)...)); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		s.Verify(&c)
	}
}
