package message

import (
	"math"
	"strings"
)

// MaxProperties is the most bytes of properties that clients can read, the broker's own included.
// A retry or a dead letter may have more in the log, and is cut to fit only as it is served.
const MaxProperties = math.MaxInt16

// expendable are the properties that a message is served without if it has no room for them,
// the least missed first. An application's own are never among them.
var expendable = []string{
	RetryTeam, Owner,
	// What clients note on a message that they send or receive.
	"WAIT", "MIN_OFFSET", "MAX_OFFSET", "CONSUME_START_TIME", "RECONSUME_TIME", "MAX_RECONSUME_TIMES",
	// What has been obeyed. It goes before the region, without which it would not be known as spent.
	RealQueue, RealTopic, "TIMER_OUT_MS", "TRANSACTION_CHECK_TIMES", Half, ProducerGroup, DelayLevel, DelaySec, DelayMillis, DeliverAt,
	"CLUSTER", "MSG_REGION", "ORIGIN_MESSAGE_ID", RetryTopic,
}

// Fitted returns p without as many expendable properties as it takes for clients to read it, and whether they then can.
func (p Properties) Fitted() (_ Properties, fits bool) {
	for names := expendable; len(p) > MaxProperties && len(names) > 0; names = names[1:] {
		p = p.Without(names[0])
	}
	if len(p) == MaxProperties+1 && p[MaxProperties] == valueEnd { // which its sender may have left out too
		p = p[:MaxProperties]
	}
	return p, len(p) <= MaxProperties
}

// ServedTopic is the topic that a consumer is told. A client replaces a retry's with its RetryTopic before
// any listener sees it. For a retry that may have no room for that property, the broker does so instead.
func (m *Message) ServedTopic() string {
	if len(m.Properties) > MaxProperties && strings.HasPrefix(m.Topic, RetryPrefix) {
		if origin := m.Properties.Get(RetryTopic); origin != nil && len(origin) <= MaxTopicLength {
			return string(origin)
		}
	}
	return m.Topic
}

// AppendServed adds m's properties as a consumer gets them.
func (m *Message) AppendServed(dst []byte) []byte {
	// Only what was parked, or is a copy in a retry or dead-letter topic, can have anything spent or too much.
	if m.Prepared == 0 && !strings.HasPrefix(m.Topic, "%") {
		return append(dst, m.Properties...)
	}
	served := m.Properties.appendSpent(dst)
	if len(served)-len(dst) <= MaxProperties {
		return served
	}
	fitted, _ := Properties(served[len(dst):]).Fitted() // nothing is stored that cannot fit
	return append(dst, fitted...)
}
