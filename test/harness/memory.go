package harness

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"
)

// WatchMemory samples the broker's anonymous memory, on Linux, until peak is called. That gives the most that it has seen, in MiB.
func (b *Broker) WatchMemory() (peak func() (float64, error)) {
	var (
		most    float64
		err     error
		running sync.WaitGroup
	)
	file, stop := fmt.Sprintf("/proc/%d/status", b.Pid()), make(chan struct{})
	running.Go(func() {
		for {
			var status []byte
			if status, err = os.ReadFile(file); err != nil {
				return
			}
			var kib float64
			_, line, _ := strings.Cut(string(status), "RssAnon:")
			if _, err = fmt.Sscan(line, &kib); err != nil {
				return
			}
			most = max(most, kib/1024)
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
