package messagingtest

import (
	"syscall"
	"testing"
	"time"
)

// CPU is the processor time that this process has used.
func CPU(tb testing.TB) time.Duration {
	var usage syscall.Rusage
	Must(tb, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// ReportCPU gives a benchmark the processor time of each of its runs, which a busy machine upsets less than their duration.
func ReportCPU(b *testing.B, total time.Duration) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(total.Seconds()*1000/float64(b.N), "cpu-ms/op")
}
