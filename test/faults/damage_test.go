package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/decision"
)

const damaged = 7 // the exit status

func (r *rig) files(pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(r.data, pattern))
	if err != nil || len(paths) == 0 {
		r.t.Fatalf("no file is like %s: %v", pattern, err)
	}
	return paths
}

// flipBitIn damages one of these messages in the log of a stopped broker, and returns the file.
func (r *rig) flipBitIn(ids ...id) string {
	for _, path := range slices.Backward(r.files("log/*/*.vlog")) {
		f, err := os.OpenFile(path, os.O_RDWR, 0)
		r.must(err)
		defer f.Close()
		content, err := io.ReadAll(io.LimitReader(f, 2<<20)) // more than a segment; a kill leaves a vast, sparse file
		r.must(err)
		for _, n := range ids {
			body := n.body()
			if at := bytes.Index(content, body); at >= 0 {
				last := at + len(body) - 1
				_, err := f.WriteAt([]byte{content[last] ^ 4}, int64(last))
				r.must(err)
				return path
			}
		}
	}
	r.t.Fatalf("none of the messages %v is in the log", ids)
	return ""
}

func TestFlippedBit(t *testing.T) {
	t.Parallel()
	r := newRig(t, t.TempDir(), longRetention)
	r.start(always)
	r.connected(func(ctx context.Context, conn *client.Conn) {
		r.must(r.send(ctx, conn, 3))
	})
	r.lastID.Store(100)
	r.catchUp()
	r.connected(func(ctx context.Context, conn *client.Conn) {
		for _, n := range []id{30, 33, 36} {
			r.must(r.send(ctx, conn, n))
		}
	})
	if out := r.command(1, "verify"); !strings.Contains(out, "in use") {
		t.Errorf("verify beside a running broker says %q", out)
	}
	r.must(r.broker.Stop())
	r.flipBitIn(33)

	r.must(r.broker.Start())
	r.connected(func(ctx context.Context, conn *client.Conn) {
		if err := r.audit(ctx, conn); err == nil || !strings.Contains(err.Error(), "offset 2 of queue 0") || !strings.Contains(err.Error(), "damaged") {
			t.Errorf("reading it gives %v", err)
		}
	})
	if out := r.command(1, "backup", filepath.Join(t.TempDir(), "backup")); !strings.Contains(out, "fails its checksum") {
		t.Errorf("backup says %q", out)
	}
	r.must(r.broker.Stop())
	for _, command := range []string{"verify", "repair", "verify"} {
		if out := r.command(damaged, command); !strings.Contains(out, "queue 0 of orders: offsets 2 to 2 (1 message)") {
			t.Errorf("%s says:\n%s", command, out)
		}
	}
	r.command(0, "repair", "--execute")
	r.start(always)
	r.loadUntil(20, r.broker.Kill)
	r.start(always)
	if v := r.finish(); !slices.Equal(v.lost, []id{33}) {
		t.Errorf("lost are %v", v.lost)
	}
	if losses := keep(r.decisions, func(d decision.Decision) bool { return d.Result == decision.Lost }); len(losses) != 3 {
		t.Errorf("want the loss on record once, and once for each group; got %+v", losses)
	}
}

// A broker whose checkpoint is cut or zeroed has all of its groups, or does not start.
func TestDamagedCheckpoint(t *testing.T) {
	for name, harm := range map[string]func(path string, size int64) error{
		"cut":     func(path string, size int64) error { return os.Truncate(path, size/2) },
		"emptied": func(path string, _ int64) error { return os.Truncate(path, 0) },
		"zeroed":  func(path string, size int64) error { return os.WriteFile(path, make([]byte, size), 0o600) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, t.TempDir(), longRetention)
			r.start(always)
			r.loadUntil(50, func() { r.must(r.broker.Stop()) })
			for _, path := range r.files("state/*/*") {
				info, err := os.Stat(path)
				r.must(err)
				r.must(harm(path, info.Size()))
			}
			refusal := r.broker.Start()
			if r.broker.Kill(); refusal != nil && !strings.Contains(refusal.Error(), "broker repair") {
				t.Errorf("the start says %v", refusal)
			}
			out, err := r.broker.Command("repair", "--execute", "--json").Output()
			r.must(err)
			var report struct {
				Problems  []string
				Lost      []any
				LostState bool `json:"lost_state"`
			}
			if r.must(json.Unmarshal(out, &report)); (len(report.Problems) == 0) != (refusal == nil) || len(report.Lost) > 0 || report.LostState {
				t.Errorf("the log is whole and the start gave %v, yet the repair says %s", refusal, out)
			}
			r.start(always)
			r.finish()
		})
	}
}

// After a restore, a consumer that had got further is given the new messages that take its offsets.
func TestBackupUnderLoad(t *testing.T) {
	t.Parallel()
	r := newRig(t, t.TempDir(), longRetention)
	r.start(interval)
	r.catchUp()
	stop := r.work(r.produce, r.produce, r.answerChecks, r.consumeSteadily, r.consumeAfresh)
	r.awaitAcks(200)
	began := time.Now()
	backup := r.backUp()
	r.awaitAcks(60)
	r.command(4, "backup", backup)
	r.broker.Kill()
	stop()
	r.losses[r.run] = began

	r.command(1, "restore", backup) // the directory is not empty
	r.restore(backup)
	r.start(always)
	r.overtakeSteady()
	r.broker.Kill()
	r.start(always)
	if v := r.finish(); len(v.lost) == 0 {
		t.Error("nothing came after the backup, so this shows nothing")
	}
}

// overtakeSteady sends until each queue has gone past the offset that the steady consumer has in mind.
func (r *rig) overtakeSteady() {
	defer r.work(r.produce)()
	r.connected(func(ctx context.Context, conn *client.Conn) {
		r.await("the queues have passed the consumer", func() bool {
			r.must(r.audit(ctx, conn))
			return r.ends[0] > r.steadyAt[0] && r.ends[1] > r.steadyAt[1] && r.ends[2] > r.steadyAt[2]
		})
	})
}
