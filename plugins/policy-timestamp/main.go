// Command policy-timestamp is the bundled timestamp policy as a program of its own.
package main

import (
	"github.com/tidemarkmq/tidemark/pluginapi"
	"github.com/tidemarkmq/tidemark/plugins/policy-timestamp/timestamp"
)

func main() { pluginapi.Serve(timestamp.Plugin()) }
