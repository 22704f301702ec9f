package harness

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"
)

// AnonymousBytes is a process's resident memory that no file backs, which the kernel cannot just drop. It needs Linux.
func AnonymousBytes(pid int) (int64, error) { return statusBytes(pid, "RssAnon:") }

// ResidentBytes also counts the pages of mapped files.
func ResidentBytes(pid int) (int64, error) { return statusBytes(pid, "VmRSS:") }

func statusBytes(pid int, label string) (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), label)
	var kib int64
	_, err = fmt.Sscan(rest, &kib)
	return kib << 10, err
}

// WatchMemory samples the broker's anonymous memory, on Linux, until peak is called. That gives the most that it has seen, in MiB.
func (b *Broker) WatchMemory() (peak func() (float64, error)) {
	var (
		most    float64
		err     error
		running sync.WaitGroup
	)
	pid, stop := b.Pid(), make(chan struct{})
	running.Go(func() {
		for {
			var now int64
			if now, err = AnonymousBytes(pid); err != nil {
				return
			}
			most = max(most, float64(now)/(1<<20))
			select {
			case <-stop:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	})
	return func() (float64, error) {
		close(stop)
		running.Wait()
		return most, err
	}
}
