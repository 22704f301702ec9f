package consume

import "github.com/tidemarkmq/tidemark/internal/remoting"

// Imported prefers replay to loss where an import could not tell which groups read which topics.
func (w world) Imported(group, topic string) bool {
	t := w.Topics.Get(topic)
	return t != nil && t.Attributes[remoting.ImportedAttribute] == remoting.ImportedBlind &&
		w.Settings.Get(group).Attributes[remoting.ImportedAttribute] == remoting.ImportedBlind
}
