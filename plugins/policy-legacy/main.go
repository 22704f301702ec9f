// Command policy-legacy is the bundled legacy policy as a program of its own.
package main

import (
	"github.com/tidemarkmq/tidemark/pluginapi"
	"github.com/tidemarkmq/tidemark/plugins/policy-legacy/legacy"
)

func main() { pluginapi.Serve(legacy.Plugin()) }
