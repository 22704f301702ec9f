package delays

import (
	"errors"
	"slices"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
	"github.com/tidemarkmq/tidemark/internal/message"
)

// Keys do not name a topic, so Count reads the messages, and gives up after this many or this much.
const (
	countMessages = 10_000
	countBytes    = 64 << 20
)

// Count says how many messages for a topic are due within the longest level, as every
// retry is. If whole is false it could not look at all of them, and there may be more.
func (s *Scheduler) Count(topic string) (n int, whole bool) {
	var keys []string
	err := s.store.Ascend(keyPrefix, dueKey(s.after(slices.Max(s.opts.Levels))+1), func(key string, _ []byte) bool {
		if len(key) == keyLength {
			keys = append(keys, key)
		}
		return len(keys) <= countMessages
	})
	whole = err == nil && len(keys) <= countMessages
	var m message.Message
	size := 0
	for _, key := range keys[:min(len(keys), countMessages)] {
		record, err := s.store.Parked(key)
		switch size += len(record.Payload); {
		case errors.Is(err, store.ErrNotFound): // it has just been delivered
		case err != nil || size > countBytes || m.Decode(record.Payload) != nil:
			return n, false
		case m.Topic == topic:
			n++
		}
	}
	return n, whole
}
