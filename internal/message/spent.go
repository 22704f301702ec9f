package message

import (
	"bytes"
	"math"
)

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
// that asks anew overwrites that.
const spentHalf = "TRUE"

// IsSpentHalf reports whether a value of Half is spelled as spent.
func IsSpentHalf(value []byte) bool { return string(value) == spentHalf }

// IsSpentDelay reports whether a value of one of the delays is spelled as spent.
func IsSpentDelay(value []byte) bool { return len(value) > 1 && value[0] == '0' }

// AppendServed adds m's properties as a consumer gets them.
func (m *Message) AppendServed(dst []byte) []byte {
	// Only what was parked, or is a copy in a retry or dead-letter topic, can have anything spent.
	if m.Prepared == 0 && (m.Topic == "" || m.Topic[0] != '%') {
		return append(dst, m.Properties...)
	}
	served, changed := m.Properties.appendSpent(dst, true)
	switch {
	case !changed:
		return append(dst, m.Properties...)
	case len(served)-len(dst) > math.MaxInt16:
		served, _ = m.Properties.appendSpent(dst, false)
	}
	return served
}

// appendSpent adds p, with what it asked of the broker respelled if keep is true, and else left out.
func (p Properties) appendSpent(dst []byte, keep bool) (_ []byte, changed bool) {
	for name, value := range p.All() {
		var prefix string
		switch string(name) {
		case Half:
			if bytes.EqualFold(value, []byte(spentHalf)) && !IsSpentHalf(value) {
				prefix, value = spentHalf, nil
			}
		case DelayLevel, DelaySec, DelayMillis, DeliverAt:
			if len(value) > 0 && '1' <= value[0] && value[0] <= '9' {
				prefix = "0"
			}
		}
		if changed = changed || prefix != ""; keep || prefix == "" {
			dst = append(append(append(dst, name...), nameEnd), prefix...)
			dst = append(append(dst, value...), valueEnd)
		}
	}
	return dst, changed
}
