//go:build java

package replication

import "testing"

func TestJavaThroughAKill(t *testing.T) {
	t.Parallel()
	newScene(t, stable, java55).endure(kill)
}
