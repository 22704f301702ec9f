// Package buildinfo tells which build of Tidemark this is.
package buildinfo

import "runtime/debug"

const module = "github.com/tidemarkmq/tidemark"

// Version is the module's version as the Go toolchain recorded it, or "(devel)".
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module && m.Version != "" {
				return m.Version
			}
		}
	}
	return "(devel)"
}
