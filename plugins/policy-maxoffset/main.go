// Command policy-maxoffset is the bundled maxoffset policy as a program of its own.
package main

import (
	"github.com/tidemarkmq/tidemark/pluginapi"
	"github.com/tidemarkmq/tidemark/plugins/policy-maxoffset/maxoffset"
)

func main() { pluginapi.Serve(maxoffset.Plugin()) }
