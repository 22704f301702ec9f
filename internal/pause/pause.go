// Package pause sleeps under a context.
package pause

import (
	"context"
	"time"
)

// For sleeps for d, and reports whether it did so to the end. It returns false as soon as ctx ends.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
