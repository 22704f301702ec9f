package message

import (
	"net/netip"
	"strings"
	"testing"
)

var (
	hostV4 = netip.MustParseAddrPort("10.0.0.7:10911")
	hostV6 = netip.MustParseAddrPort("[2001:db8::1]:10911")
)

func TestOffsetID(t *testing.T) {
	if got := OffsetID(hostV4, 0xABC); got != "0A00000700002A9F0000000000000ABC" {
		t.Errorf("got %s", got)
	}
	for _, want := range []netip.AddrPort{hostV4, hostV6} {
		if host, handle, err := ParseOffsetID(strings.ToLower(OffsetID(want, 1<<40))); host != want || handle != 1<<40 || err != nil {
			t.Errorf("got %s, %d, %v", host, handle, err)
		}
	}
	for _, id := range []string{"", "0A", "0A00000700002A9F0000000000000ABZ", "0A00000712342A9F0000000000000ABC"} {
		if _, _, err := ParseOffsetID(id); err == nil {
			t.Errorf("%q was accepted", id)
		}
	}
}

func FuzzParseOffsetID(f *testing.F) {
	f.Add(OffsetID(hostV4, 1))
	f.Add(OffsetID(hostV6, -1))
	f.Fuzz(func(t *testing.T, id string) {
		if host, handle, err := ParseOffsetID(id); err == nil {
			if hostAgain, handleAgain, err := ParseOffsetID(OffsetID(host, handle)); err != nil || hostAgain != host || handleAgain != handle {
				t.Errorf("%s, %d became %s, %d, %v", host, handle, hostAgain, handleAgain, err)
			}
		}
	})
}
