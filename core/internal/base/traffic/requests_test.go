package traffic

import (
	"testing"
	"time"
)

// countSend does all that one send does for the metrics.
func countSend() func() {
	table, began := New(time.Now()), time.Now()
	var cursor Cursor
	return func() {
		cursor.Meter(table, Key{Flow: Normal, Topic: "orders"}).Add(1, 1200)
		table.Requests.Remoting.Of(Exchange{Request: 310}).Time(time.Since(began) % time.Millisecond)
	}
}

func TestCountingASendAllocatesNothing(t *testing.T) {
	if n := testing.AllocsPerRun(100, countSend()); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkCountSend(b *testing.B) {
	count := countSend()
	for b.Loop() {
		count()
	}
}
