//go:build !linux

package harness

import "time"

type fineTimer struct{}

func newFineTimer() (fineTimer, error) { return fineTimer{}, nil }

func (fineTimer) Close() error { return nil }

func (fineTimer) sleep(d time.Duration) error {
	time.Sleep(d)
	return nil
}
