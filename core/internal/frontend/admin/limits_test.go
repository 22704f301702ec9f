package admin_test

import (
	"strings"
	"testing"
)

// Limit: The headers of a request to the admin API
// Limit: Its body, and so a test message
func TestTheSizeOfARequest(t *testing.T) {
	b := startBroker(t)
	for size, want := range map[int]int{64 << 10: 200, 68 << 10: 431} { // net/http allows 4 KiB more than it is told to
		if status, _, _ := call(t, b, "GET /api/v1/groups", "", "Padding", strings.Repeat("x", size)); status != want {
			t.Errorf("a header of %d bytes gave %d", size, status)
		}
	}
	const reset, move = "POST /groups/billing/reset", `{"topic":"orders","to":"0"}`
	largest := strings.Repeat(" ", 64<<10-len(move)) + move
	take(t, b, step{reset, largest, 200, "moves"}, step{reset, " " + largest, 413, "at most"})
}
