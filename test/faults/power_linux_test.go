//go:build long

package faults

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/internal/client"
)

var cuts = flag.Int("cuts", 60, "how often TestPowerCuts cuts the power in each mode")

// lossWindow is the sync interval, and a generous time for the sync itself.
const lossWindow = 100*time.Millisecond + 2*time.Second

func TestPowerCuts(t *testing.T) {
	for _, tc := range []struct {
		name, fsync string
		retention   time.Duration
	}{{always, always, longRetention}, {interval, interval, longRetention}, {"retention", always, 2 * time.Second}, {"archive", always, longRetention}} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			v := newVolume(t, t.TempDir(), "2G")
			r := newRig(t, v.dir, tc.retention)
			if tc.name == "archive" { // the bucket loses power too
				r.useArchive(v.dir)
			}
			cutAt := map[int]time.Time{}
			for i := range *cuts {
				r.start(tc.fsync)
				stop := r.load()
				if i%10 == 9 && tc.fsync == interval { // no decision forces a sync, so the window alone counts
					stop()
					stop = r.work(r.produce, r.consumeSteadily)
					r.awaitAcks(1)
					faultLasts(lossWindow)
				}
				r.aim()
				r.writeBackOneFile()
				cutAt[r.run] = time.Now()
				v.cutPower()
				r.broker.Kill()
				stop()
				if tc.fsync == interval {
					r.losses[r.run] = slices.MaxFunc([]time.Time{cutAt[r.run].Add(-lossWindow), r.syncedAt}, time.Time.Compare)
				}
				v.remount()
			}
			r.start(always)
			lost := r.finish().lost
			var oldest time.Duration
			for _, n := range lost {
				oldest = max(oldest, cutAt[r.sends[n].acked.run].Sub(r.sends[n].acked.at))
			}
			if len(lost) > 0 {
				t.Logf("the oldest lost message was acknowledged %v before its cut", oldest)
			}
			if (len(lost) > 0) != (tc.fsync == interval) {
				t.Errorf("%d messages are lost; with %q that must be none, and only then", len(lost), always)
			}
		})
	}
}

// writeBackOneFile does what the kernel may do at any time, so that a cut can keep keys and lose their values.
func (r *rig) writeBackOneFile() {
	_, newest := r.segments()
	paths, _ := filepath.Glob(filepath.Join(r.data, "log", newest, []string{"*.mem", "*.vlog", "none"}[r.random.IntN(3)]))
	for _, path := range paths {
		if f, err := os.Open(path); err == nil {
			_ = f.Sync() // it may have gone
			f.Close()
		}
	}
}

func TestConsumerAheadOfACutLog(t *testing.T) {
	for range 5 { // the broker's own work may sync the log just before the cut
		if consumeAheadOfACut(t) {
			return
		}
	}
	t.Error("no power cut took a message")
}

// Ten are sent and committed, a power cut takes up to three, five more are sent, and the consumer pulls at 10.
func consumeAheadOfACut(t *testing.T) (tookSome bool) {
	v := newVolume(t, t.TempDir(), "256M")
	r := newRig(t, v.dir, longRetention)
	r.storage += "\nsync_interval = \"1h\""
	send := func(count int) {
		r.connected(func(ctx context.Context, conn *client.Conn) {
			for range count {
				r.must(r.send(ctx, conn, id(r.lastID.Add(30)))) // plain, and on queue 0
			}
		})
	}
	r.start(interval)
	send(6)
	r.catchUp()
	send(1)
	r.must(r.broker.Stop())
	r.start(interval)
	r.losses[r.run] = time.Now()
	stop := r.work(r.consumeSteadily)
	r.connected(func(ctx context.Context, conn *client.Conn) {
		committed := func(want int64) func() bool {
			return func() bool { at, _, _ := position(ctx, conn, steady, 0); return at == want }
		}
		r.await("it has committed 7", committed(7)) // whatever joining syncs must come first
		send(3)
		r.await("it has committed 10", committed(10))
	})
	v.cutPower()
	r.broker.Kill()
	stop()
	v.remount()

	if r.start(interval); r.ends[0] < 7 || r.steadyAt[0] != 10 {
		t.Fatalf("the queue ends at %d, and the consumer is at %d", r.ends[0], r.steadyAt[0])
	}
	tookSome = r.ends[0] < 10
	send(5)
	r.must(r.broker.Stop()) // the fence must outlive this too
	r.start(interval)
	r.finish()
	if got := keep(r.sights, func(s sight) bool { return s.reader == steady && s.id > 300 }); len(got) != 5 {
		t.Errorf("of the five new messages, it was given %v", got)
	}
	return tookSome
}
