package retention

import (
	"encoding/json"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/clock"
	"github.com/tidemarkmq/tidemark/core/internal/store"
)

const cautionKey = "retention/clock"

// caution is retention's own time. A deletion cannot be undone, so it takes a leap
// forward for real only after the broker has run for one retention period, when all
// from before the leap has expired anyway. Time in which the broker was stopped
// is such a leap: nothing tells it from a wrong clock. Of its own time and the
// system's, the earlier counts.
type caution struct {
	Keeper  `json:"-"`
	Time    time.Time
	Apart   time.Duration // how long it has differed from the system's clock; stored while it is not 0
	elapsed time.Duration
}

func (k Keeper) newCaution() *caution {
	c := &caution{Keeper: k}
	if c.Time, c.elapsed = k.Clock(); k.Latest != 0 {
		c.Time = time.UnixMilli(k.Latest)
	}
	if value, err := k.Store.Get(cautionKey); err == nil {
		_ = json.Unmarshal(value, c) // it is our own, and has a checksum
	}
	c.now() // stores a leap at once: the next start could no longer see it
	return c
}

func (c *caution) now() time.Time {
	wall, elapsed := c.Clock()
	wall = wall.Round(0)
	passed, wasApart := elapsed-c.elapsed, c.Apart > 0
	c.Time, c.elapsed = c.Time.Round(0).Add(passed), elapsed
	var value []byte
	if wall.Sub(c.Time).Abs() <= clock.Step || c.Apart >= c.Retention {
		c.Time, c.Apart = wall, 0
	} else {
		c.Apart += max(passed, 1)
		value, _ = json.Marshal(c) // a time that JSON cannot hold is not kept
	}
	if !wasApart && c.Apart > 0 {
		c.Logger.Info("the broker was stopped or idle, or the clock has jumped; that time does not count toward retention yet",
			"time", wall.Sub(c.Time).Round(time.Second))
	}
	if wasApart || c.Apart > 0 {
		_ = c.Store.Append(store.Entry{Changes: []store.Change{{Key: cautionKey, Value: value}}, Lazy: true}, nil) // the next round tries again
	}
	if wall.Before(c.Time) {
		return wall
	}
	return c.Time
}
