package message

import "testing"

func TestTheBodysChecksumIsStored(t *testing.T) {
	const want = 0xCBF43926 // CRC-32's check value
	m := Stored{Message: Message{Topic: "T", Body: []byte("123456789")}}
	if got := m.BodyCRC(); got != want {
		t.Errorf("before it is stored: %#x", got)
	}
	stored := m.Append(nil)
	stored[len(stored)-1]++ // so that computing it again would show
	if err := m.Decode(stored); err != nil || m.BodyCRC() != want {
		t.Errorf("once stored: %#x, %v", m.BodyCRC(), err)
	}
}
