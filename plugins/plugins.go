// Package plugins lets one program serve as any of the bundled policies, so
// that a single file is a whole installation.
package plugins

import (
	"fmt"
	"os"

	"github.com/tidemarkmq/tidemark/pluginapi"
	"github.com/tidemarkmq/tidemark/plugins/policy-legacy/legacy"
	"github.com/tidemarkmq/tidemark/plugins/policy-maxoffset/maxoffset"
	"github.com/tidemarkmq/tidemark/plugins/policy-timestamp/timestamp"
)

// variable is the one by which a broker asks its own program for a bundled policy.
const variable = "TIDEMARK_BUILTIN_POLICY"

func bundled() []pluginapi.Plugin {
	return []pluginapi.Plugin{legacy.Plugin(), maxoffset.Plugin(), timestamp.Plugin()}
}

// ServeIfAsked serves a bundled policy and exits, if a broker started this
// process to be one. Otherwise it returns at once. A program that embeds a
// broker calls it first in main, or in TestMain.
func ServeIfAsked() {
	name := os.Getenv(variable)
	if name == "" {
		return
	}
	for _, p := range bundled() {
		if p.Name == name {
			pluginapi.Serve(p)
		}
	}
	// Going on to main would start a broker inside a broker.
	fmt.Fprintf(os.Stderr, "%s is %q, but the bundled policies are legacy, maxoffset and timestamp\n", variable, name)
	os.Exit(2)
}
