package plugins

import (
	"slices"
	"testing"

	"github.com/tidemarkmq/tidemark/internal/config"
)

func TestBundledNamesAgree(t *testing.T) {
	var names []string
	for _, p := range bundled() {
		names = append(names, p.Name)
	}
	if !slices.Equal(names, config.Bundled()) {
		t.Errorf("the plugins are %v, and the configuration knows %v", names, config.Bundled())
	}
}
