//go:build !java

package interop

const withJava = false
