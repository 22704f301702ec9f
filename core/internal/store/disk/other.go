//go:build !linux

package disk

import "os"

// SyncData makes f's content durable.
func SyncData(f *os.File) error { return f.Sync() }

// BootID is unknown here, so every unclean stop counts as a possible power cut.
func BootID() string { return "" }

// AdviseRandom does nothing here.
func AdviseRandom(string) {}
