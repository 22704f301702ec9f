package harness

import "time"

// Failer is the part of testing.TB that can end a test.
type Failer interface {
	Helper()
	Fatal(...any)
}

// Must is used as Must(f())(t), which is f's value, or the end of the test.
func Must[T any](value T, err error) func(Failer) T {
	return func(t Failer) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// Await waits until ready has nothing to complain of. If patience runs out, its complaint ends the test.
func Await(t Failer, patience time.Duration, ready func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for rest := 20 * time.Millisecond; ; rest = min(2*rest, 100*time.Millisecond) {
		err := ready()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal("after", patience, "it still fails:", err)
		}
		time.Sleep(rest)
	}
}
