package message

import (
	"bytes"
	"compress/zlib"
	"errors"
	"testing"

	"github.com/klauspost/compress/zstd"
)

func TestInflate(t *testing.T) {
	body := bytes.Repeat([]byte("text "), 1000)
	var zipped bytes.Buffer
	w := zlib.NewWriter(&zipped)
	_, err := w.Write(body)
	encoder, zstdErr := zstd.NewWriter(nil)
	if err := errors.Join(err, w.Close(), zstdErr); err != nil {
		t.Fatal(err)
	}
	for flag, stored := range map[int32][]byte{0: body, 0x001: zipped.Bytes(), 0x301: zipped.Bytes(), 0x201: encoder.EncodeAll(body, nil)} {
		if got, err := (&Message{SysFlag: flag, Body: stored}).Inflate(); err != nil || !bytes.Equal(got, body) {
			t.Errorf("flag %#x: %d bytes, %v", flag, len(got), err)
		}
	}
	for _, flag := range []int32{0x001, 0x101, 0x201, 0x701} {
		if _, err := (&Message{SysFlag: flag, Body: body}).Inflate(); err == nil {
			t.Errorf("flag %#x: plain text was inflated", flag)
		}
	}
}
