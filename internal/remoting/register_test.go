package remoting

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"testing"
)

func deflated(plain []byte) []byte {
	var out bytes.Buffer
	z := zlib.NewWriter(&out)
	_, _ = z.Write(plain)
	_ = z.Close()
	return out.Bytes()
}

func plainRegistration() []byte {
	piece := func(b []byte, s string) []byte { return append(binary.BigEndian.AppendUint32(b, uint32(len(s))), s...) }
	b := binary.BigEndian.AppendUint32(piece(nil, `{"counter":7,"timestamp":9}`), 2)
	return piece(piece(b, "old 4 8 6 SINGLE_TAG"), `new 1 1 4 SINGLE_TAG {"a":"b c"}`)
}

func TestCompressedRegistration(t *testing.T) {
	plain := plainRegistration()
	r, err := ReadRegistration(deflated(plain), true)
	want := RegisteredTopic{Name: "old", ReadQueues: 4, WriteQueues: 8, Perm: 6}
	if err != nil || r.Table.Version.Counter != 7 || r.Table.Topics["old"] != want || r.Table.Topics["new"].Perm != 4 {
		t.Fatalf("got %+v, %v", r, err)
	}
	if r, err := ReadRegistration(deflated(plain), false); err != nil || r.Table.Topics["old"] != want {
		t.Fatalf("with a header that denies the compression: %+v, %v", r, err)
	}
	for cut := range len(plain) {
		if _, err := ReadRegistration(deflated(plain[:cut]), true); !errors.Is(err, ErrMalformed) {
			t.Fatalf("cut at %d: %v", cut, err)
		}
	}
}

func FuzzRegistration(f *testing.F) {
	f.Add(plainRegistration())
	f.Fuzz(func(t *testing.T, plain []byte) {
		for _, compressed := range []bool{false, true} {
			if compressed {
				plain = deflated(plain)
			}
			if _, err := ReadRegistration(plain, compressed); err != nil && !errors.Is(err, ErrMalformed) {
				t.Fatal(err)
			}
		}
	})
}
