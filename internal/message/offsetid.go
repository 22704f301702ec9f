package message

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net/netip"
)

// The lengths of an offset id, with an IPv4 and with an IPv6 address.
const shortOffsetID, longOffsetID = 32, 56

// AppendHost adds an address and its port as offset ids and clients' records hold them.
func AppendHost(dst []byte, host netip.AddrPort) []byte {
	switch addr := host.Addr().Unmap(); {
	case addr.Is4():
		ip := addr.As4()
		dst = append(dst, ip[:]...)
	case addr.Is6():
		ip := addr.As16()
		dst = append(dst, ip[:]...)
	default:
		dst = append(dst, 0, 0, 0, 0)
	}
	return binary.BigEndian.AppendUint32(dst, uint32(host.Port()))
}

// AppendOffsetID adds the id by which clients find a message again: its
// broker's address and its handle, in upper-case hex.
func AppendOffsetID(dst []byte, storeHost netip.AddrPort, handle int64) []byte {
	const digits = "0123456789ABCDEF"
	var raw [longOffsetID / 2]byte
	for _, b := range binary.BigEndian.AppendUint64(AppendHost(raw[:0], storeHost), uint64(handle)) {
		dst = append(dst, digits[b>>4], digits[b&15])
	}
	return dst
}

// OffsetID is AppendOffsetID as a string.
func OffsetID(storeHost netip.AddrPort, handle int64) string {
	return string(AppendOffsetID(nil, storeHost, handle))
}

// ParseOffsetID is the reverse of OffsetID.
func ParseOffsetID(id string) (storeHost netip.AddrPort, handle int64, err error) {
	raw, err := hex.DecodeString(id)
	if err != nil || len(id) != shortOffsetID && len(id) != longOffsetID {
		return storeHost, 0, fmt.Errorf("the offset id %.60q is not %d or %d hex digits", id, shortOffsetID, longOffsetID)
	}
	portAt := len(raw) - 4 - 8
	port := binary.BigEndian.Uint32(raw[portAt:])
	if port > 0xFFFF {
		return storeHost, 0, fmt.Errorf("the offset id %q holds no port number", id)
	}
	addr, _ := netip.AddrFromSlice(raw[:portAt]) // it has 4 or 16 bytes
	return netip.AddrPortFrom(addr.Unmap(), uint16(port)), int64(binary.BigEndian.Uint64(raw[portAt+4:])), nil
}
