package quota

import (
	"math"
	"time"

	"golang.org/x/time/rate"

	"github.com/tidemarkmq/tidemark/internal/config"
)

// bucket holds a second's worth of bytes, and can be overdrawn: so a message of any size passes, and those after it wait.
type bucket struct {
	limiter *rate.Limiter // nil while there is no limit
	total   int64
	Tally
}

func (b *bucket) setRate(now time.Time, perSecond int64) {
	switch limit, burst := rate.Limit(perSecond), int(min(perSecond, math.MaxInt)); {
	case perSecond == config.Unlimited:
		b.limiter = nil
	case b.limiter == nil:
		b.limiter = rate.NewLimiter(limit, burst)
	default:
		// A debt is kept as a time at most, so that a lower rate does not stretch it.
		old, tokens := float64(b.limiter.Limit()), b.limiter.TokensAt(now)
		b.limiter = rate.NewLimiter(limit, burst)
		b.draw(now, burst-int(tokens*min(1, float64(perSecond)/old)))
	}
}

func (b *bucket) take(now time.Time, bytes int) {
	if b.limiter != nil {
		b.total += int64(bytes)
		b.draw(now, bytes)
	}
}

// draw goes by parts, since a Limiter lends no more than its burst at a time.
func (b *bucket) draw(now time.Time, bytes int) {
	for burst := b.limiter.Burst(); bytes > 0; bytes -= burst {
		b.limiter.ReserveN(now, min(bytes, burst))
	}
}

// debt is how long it stays overdrawn.
func (b *bucket) debt(now time.Time) time.Duration {
	if b.limiter == nil {
		return 0
	}
	return time.Duration(max(0, -b.limiter.TokensAt(now)) / float64(b.limiter.Limit()) * float64(time.Second))
}
