//go:build java

package interop

const withJava = true

var (
	everyJava   = []string{java47, java49, java55}
	currentJava = []string{java49, java55}
)
