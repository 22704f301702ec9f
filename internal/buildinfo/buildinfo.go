// Package buildinfo tells which build of Tidemark this is.
package buildinfo

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
)

const module = "github.com/tidemarkmq/tidemark"

// version is set by the linker in packaged builds.
var version string

// Version is the release's version, else the module's as the Go toolchain recorded it, else "(devel)".
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module && m.Version != "" {
				return m.Version
			}
		}
	}
	return "(devel)"
}

// Details names the commit, if the toolchain recorded one, the toolchain and the platform.
func Details() string {
	var settings []debug.BuildSetting
	if info, ok := debug.ReadBuildInfo(); ok {
		settings = info.Settings
	}
	return fmt.Sprintf("%s%s, %s/%s", commit(settings), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func commit(settings []debug.BuildSetting) string {
	at := slices.IndexFunc(settings, func(s debug.BuildSetting) bool { return s.Key == "vcs.revision" })
	switch {
	case at < 0:
		return ""
	case slices.Contains(settings, debug.BuildSetting{Key: "vcs.modified", Value: "true"}):
		return fmt.Sprintf("commit %.12s with changes, ", settings[at].Value)
	}
	return fmt.Sprintf("commit %.12s, ", settings[at].Value)
}
