package message

import (
	"bytes"
	"testing"
)

func FuzzDecode(f *testing.F) {
	f.Add((&Message{Topic: "T", Properties: Properties(nil).Append(Tags, "a"), Body: []byte("body")}).Append(nil))
	f.Fuzz(func(t *testing.T, stored []byte) {
		var m, again Message
		if m.Decode(stored) != nil {
			return
		}
		if err := again.Decode(m.Append(nil)); err != nil || again.Topic != m.Topic ||
			!bytes.Equal(again.Body, m.Body) || !bytes.Equal(again.Properties, m.Properties) {
			t.Fatalf("%+v came back as %+v, %v", m, again, err)
		}
	})
}
