package message

import "bytes"

// Properties with which a sender has a message parked.
const (
	Half        = "TRAN_MSG"
	DelayLevel  = "DELAY"
	DelaySec    = "TIMER_DELAY_SEC"
	DelayMillis = "TIMER_DELAY_MS"
	DeliverAt   = "TIMER_DELIVER_MS"
)

// Once such a property has been obeyed it is spent: an application that sends the message on
// must not have it parked again. It cannot just be removed, since consumers read it, as clients
// do for a message's transaction id. So consumers get it in a spelling that every client reads
// as the same value, and that none writes: TRUE, or a number with a leading zero. A sender
// that asks anew overwrites that. No marker beside it would do: one who asks for the same
// delay again would send the very bytes of one who only sends the message on.
const spentHalf = "TRUE"

// IsSpentHalf reports whether a value of Half is spelled as spent.
func IsSpentHalf(value []byte) bool { return string(value) == spentHalf }

// IsSpentDelay reports whether a value of one of the delays is spelled as spent.
func IsSpentDelay(value []byte) bool { return len(value) > 1 && value[0] == '0' }

// appendSpent adds p, with what it asked of the broker respelled.
func (p Properties) appendSpent(dst []byte) []byte {
	start := len(dst)
	for name, value := range p.All() {
		dst = append(append(dst, name...), nameEnd)
		switch string(name) {
		case Half:
			if bytes.EqualFold(value, []byte(spentHalf)) {
				value = []byte(spentHalf)
			}
		case DelayLevel, DelaySec, DelayMillis, DeliverAt:
			if len(value) > 0 && '1' <= value[0] && value[0] <= '9' {
				dst = append(dst, '0')
			}
		}
		dst = append(append(dst, value...), valueEnd)
	}
	if len(dst) > start && p[len(p)-1] != valueEnd {
		return dst[:len(dst)-1]
	}
	return dst
}
