//go:build long

package faults

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/message"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

var earlier = flag.String("earlier", "", "the program of an earlier release, to fill the disk with timers before a restart")

// The floor and the segments are an eighth of the defaults.
const timerFloor, timerSegment = 128 << 20, 64 << 20

// timerDisk is a broker on a volume that timers fill.
type timerDisk struct {
	*rig
	dir    string
	timers int64
}

func (d *timerDisk) launch(binary string) {
	d.broker.Binary = binary
	d.broker.TOML = fmt.Sprintf("data_dir = %q\n[storage]\nretention = \"5s\"\nmin_free = \"%dB\"\nsegment_size = \"%dB\"\n", d.data, timerFloor, timerSegment)
	d.must(d.broker.Start())
}

func (d *timerDisk) put(ctx context.Context, conn *client.Conn, properties message.Properties) error {
	fields := client.SendFields(queueOf(0), time.Now(), properties)
	_, err := conn.Do(ctx, remoting.SendMessageV2, make([]byte, 1<<20), fields[:]...)
	return err
}

func (d *timerDisk) fillWithTimers() {
	c, err := client.Connect(d.t.Context(), d.broker.NameServer, client.Options{})
	d.must(err)
	defer c.Close()
	d.must(c.CreateTopic(d.t.Context(), topic, 1))
	d.connected(func(ctx context.Context, conn *client.Conn) {
		for ; ; d.timers++ {
			if err = d.put(ctx, conn, message.Properties(nil).Append("TIMER_DELAY_SEC", "20")); err != nil {
				return
			}
		}
	})
	if !remoting.HasCode(err, remoting.ServiceNotAvailable) || d.timers == 0 {
		d.t.Fatalf("after %d timers, a send gives %v", d.timers, err)
	}
}

// takeReserve leaves only min_free, as another program might, or a release that reserved nothing.
func (d *timerDisk) takeReserve() {
	var fs unix.Statfs_t
	d.must(unix.Statfs(d.dir, &fs))
	f, err := os.Create(filepath.Join(d.dir, "another"))
	d.must(err)
	defer f.Close()
	d.must(syscall.Fallocate(int(f.Fd()), 0, 0, max(1, int64(fs.Bavail)*fs.Bsize-timerFloor)))
}

func (d *timerDisk) awaitRecovery() {
	d.connected(func(ctx context.Context, conn *client.Conn) {
		var pulled client.Pulled
		if !d.eventually(time.Second, func() bool {
			var err error
			pulled, err = conn.Pull(ctx, client.Pull{Group: auditor, Queue: queueOf(0), Offset: d.timers, Max: 1, Filter: "*"})
			return err == nil && pulled.Min >= d.timers
		}) || pulled.Max != d.timers {
			d.t.Fatalf("of %d timers, %d have fired and %d have expired", d.timers, pulled.Max, pulled.Min)
		}
		if !d.eventually(time.Second, func() bool { return d.put(ctx, conn, nil) == nil }) {
			d.t.Fatal("sends are still refused")
		}
	})
	d.t.Logf("%d timers fired and expired", d.timers)
	d.must(d.broker.Stop())
	d.command(0, "verify")
}

func TestDiskFilledByTimers(t *testing.T) {
	t.Parallel()
	for name, between := range map[string]func(*timerDisk){
		"running":       nil,
		"restarted":     func(*timerDisk) {},
		"reserve taken": (*timerDisk).takeReserve,
	} {
		t.Run(name, func(t *testing.T) {
			dir := newVolume(t, t.TempDir(), "700M").dir // so that the timers take more than min_free and the ballast
			d := &timerDisk{rig: newRig(t, dir, 0), dir: dir}
			d.patience = 4 * time.Minute
			if between == nil {
				d.launch(program)
				d.fillWithTimers()
			} else {
				d.launch(cmp.Or(*earlier, program))
				d.fillWithTimers()
				d.broker.Kill()
				between(d)
				d.launch(program)
			}
			d.awaitRecovery()
		})
	}
}
