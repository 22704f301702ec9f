package message

import (
	"math"
	"strings"
	"testing"
)

func FuzzAppendServed(f *testing.F) {
	f.Add([]byte("TRAN_MSG\x01true\x02DELAY\x013\x02own\x013"))
	f.Add([]byte("DELAY\x013\x02own\x01" + strings.Repeat("v", math.MaxInt16-12)))
	f.Fuzz(func(t *testing.T, properties []byte) {
		m := Message{Topic: "t", Prepared: 1, Properties: properties[:min(len(properties), math.MaxInt16)]}
		served := Properties(m.AppendServed([]byte("before")))[len("before"):]
		if len(served) > math.MaxInt16 || string(served.Get("own")) != string(m.Properties.Get("own")) {
			t.Fatalf("%.100q is served as %d bytes: %.100q", m.Properties, len(served), served)
		}
		if string(served.Get(Half)) == "true" || string(served.Get(DelayLevel)) == "3" {
			t.Fatalf("%.100q still asks to be parked", served)
		}
	})
}
