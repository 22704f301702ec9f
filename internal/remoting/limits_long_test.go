//go:build long

package remoting

import (
	"encoding/binary"
	"testing"
)

// Limit: A compressed registration, once unpacked
func TestAtFullSizeRegistration(t *testing.T) {
	plain := plainRegistration()
	holds(t, "bytes", 64<<20, func(n int) error {
		// Filter servers follow the topics, and are passed over.
		padded := binary.BigEndian.AppendUint32(plain, uint32(n-len(plain)-4))
		_, err := ReadRegistration(deflated(append(padded, make([]byte, n-len(padded))...)), true)
		return err
	})
}
