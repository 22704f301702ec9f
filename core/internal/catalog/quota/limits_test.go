package quota_test

import (
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/catalog/quota"
)

// Limit: A user's look-ups that wait for `pull_rate`
func TestOnlySoManyLookUpsWait(t *testing.T) {
	inBubble(t, "pull_rate = '1KiB'", func(t *testing.T, _ *quota.Table, p *quota.Pass) {
		lookUp := func(waits time.Duration, want error) {
			began := time.Now()
			if err := p.LookUp(t.Context(), func() int { return mib }); !errors.Is(err, want) || time.Since(began) != waits {
				t.Errorf("got %v after %v, want %v after %v", err, time.Since(began), want, waits)
			}
		}
		lookUp(0, nil)
		for range 2 {
			var waiting sync.WaitGroup
			for range 32 {
				waiting.Go(func() { lookUp(1500*time.Millisecond, quota.ErrRate) })
			}
			synctest.Wait()
			lookUp(0, quota.ErrRate)
			waiting.Wait()
		}
	})
}
