//go:build java

package interop

import (
	"testing"

	"github.com/tidemarkmq/tidemark/test/interop/driver"
)

// The Go client refuses to start on a topic that does not exist.
func TestConsumerStartsBeforeItsTopic(t *testing.T) {
	each(t, everyJava, func(s *scene) {
		c := s.start(driver.Client{From: "last"})
		s.producer().send(s.message("first"))
		c.awaitOnly("first")
	})
}
