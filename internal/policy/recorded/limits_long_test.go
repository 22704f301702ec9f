//go:build long

package recorded

import (
	"fmt"
	"strings"
	"testing"
)

// Limit: A file of decisions for `broker policy test`
func TestAtFullSizeFile(t *testing.T) {
	line := fmt.Sprintf("%-4095s\n", `{"id":"1","kind":"start","policy":"p","result":"waiting","facts":{"now":"2030-01-01T00:00:00Z"}}`)
	file := strings.Repeat(line, 256<<20/len(line))
	if all, err := Read(strings.NewReader(file)); len(all) != 256<<20/len(line) {
		t.Errorf("read %d decisions, and %v", len(all), err)
	}
	if _, err := Read(strings.NewReader(file + "\n")); !strings.Contains(fmt.Sprint(err), "256 MiB") {
		t.Errorf("one byte more: %v", err)
	}
}
