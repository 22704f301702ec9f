package harness

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// fineTimer is a timerfd. Go's own timers wake an idle process only on whole milliseconds.
type fineTimer struct {
	*os.File
	fd int
}

func newFineTimer() (fineTimer, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	return fineTimer{os.NewFile(uintptr(fd), "timer"), fd}, err
}

// sleep needs a time above zero.
func (t fineTimer) sleep(d time.Duration) error {
	if err := unix.TimerfdSettime(t.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}, nil); err != nil {
		return err
	}
	var expiries [8]byte
	_, err := t.Read(expiries[:])
	return err
}
