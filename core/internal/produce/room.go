package produce

import (
	"fmt"

	"github.com/tidemarkmq/tidemark/internal/message"
)

// expendable are the properties that a retry or a dead letter does without if it has no room
// for them, the least missed first. An application's own are never among them.
var expendable = []string{
	// What clients note on a message that they send or receive.
	"WAIT", "MIN_OFFSET", "MAX_OFFSET", "CONSUME_START_TIME", "RECONSUME_TIME", "MAX_RECONSUME_TIMES",
	// What has been obeyed. It goes before the region, without which it would not be known as spent.
	message.RealQueue, message.RealTopic, propTimedFor, "TRANSACTION_CHECK_TIMES", message.Half, message.ProducerGroup,
	message.DelayLevel, message.DelaySec, message.DelayMillis, message.DeliverAt, message.Owner,
	propCluster, propRegion, propOriginID, message.RetryTeam,
}

// retryRoom is the most that naming its topic adds to a retry, with a separator that may have been missing.
const retryRoom = len(message.RetryTopic) + message.MaxTopicLength + 3

// checkProperties refuses a new message of the given topic that clients could not read, now or as a retry.
func checkProperties(p message.Properties, topic string) error {
	switch {
	case len(p) > MaxProperties:
		return fmt.Errorf("%w: the properties have %d bytes, and the limit is %d, which includes those that the broker adds",
			ErrIllegal, len(p), MaxProperties)
	case len(p) > MaxProperties-retryRoom && !canRetry(p.With(message.RetryTopic, topic)):
		return fmt.Errorf("%w: the properties have %d bytes, and the limit of %d includes those that the broker adds, as a retry does its topic",
			ErrIllegal, len(p), MaxProperties)
	}
	return nil
}

// canRetry reports whether p fits once it has shed all that a retry can do without.
func canRetry(p message.Properties) bool { return len(shed(p, expendable...)) <= MaxProperties }

// shed leaves out as many of names as it takes for p to fit, in order.
func shed(p message.Properties, names ...string) message.Properties {
	for ; len(p) > MaxProperties && len(names) > 0; names = names[1:] {
		p = p.Without(names[0])
	}
	return p
}
