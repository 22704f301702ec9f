package main

import (
	"os"

	"golang.org/x/sys/unix"
)

// processorNanos is the user and system time of all of a process's threads.
func processorNanos(pid int) (int64, error) {
	// This is how clock_getcpuclockid names a process's clock. /proc counts only in steps of 10 ms.
	const scheduled = 2
	var spent unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|scheduled), &spent)
	return spent.Nano(), err
}

// forget drops a file from the page cache.
func forget(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := f.Sync(); err != nil {
		return err
	}
	return unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED)
}
