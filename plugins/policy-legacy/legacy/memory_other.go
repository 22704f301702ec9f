//go:build !linux

package legacy

func physicalMemory() int64 { return assumedMemory }
