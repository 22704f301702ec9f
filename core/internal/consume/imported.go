package consume

import "github.com/tidemarkmq/tidemark/internal/message"

// Imported prefers replay to loss where an import could not tell which groups read which topics.
func (w world) Imported(group, topic string) bool {
	t := w.Topics.Get(topic)
	return t != nil && t.Attributes[message.ImportedAttribute] == message.ImportedBlind &&
		w.Settings.Get(group).Attributes[message.ImportedAttribute] == message.ImportedBlind
}
