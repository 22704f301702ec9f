package faults

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/decision"
	"github.com/tidemarkmq/tidemark/internal/remoting"
	"github.com/tidemarkmq/tidemark/test/faults/gosdk"
	"github.com/tidemarkmq/tidemark/test/harness"
	"github.com/tidemarkmq/tidemark/test/interop/driver"
)

var (
	seed    = flag.Uint64("seed", 1, "of the load and the faults")
	program string
)

func TestMain(m *testing.M) {
	driver.ServeIfAsked()
	gosdk.ServeIfAsked()
	harness.Main(m.Run, &program)
}

const (
	always, interval = "always", "interval"
	longRetention    = 72 * time.Hour
)

// rig is a broker, its clients, and their history.
type rig struct {
	t        *testing.T
	random   *rand.Rand
	broker   *harness.Broker // of a replicated one, the node that audits ask
	nodes    []*harness.Node // those that clients ask, if it is replicated; changed under mu
	data     string
	storage  string // more keys for [storage]
	checks   string // the keys of [transactions]
	more     string // more sections
	patience time.Duration
	pace     time.Duration // a producer rests up to this long after each send

	lastID, lastGroup, acks atomic.Int64
	steadyAt                [queues]int64
	audited                 [queues]int64 // where the next audit begins
	looked                  int           // promises whose groups have been looked at

	mu sync.Mutex
	history
	shelf
	run       int
	syncedAt  time.Time // all that was acknowledged before it is on disk, since a decision followed it
	lastError error
}

// newClients returns a rig that lacks its broker. Each stream has other random numbers.
func newClients(t *testing.T, stream int, retention time.Duration) *rig {
	r := &rig{t: t, random: rand.New(rand.NewPCG(*seed, uint64(stream))), patience: time.Minute, pace: time.Millisecond}
	r.history = history{retention: retention, sends: map[id]*send{}, losses: map[int]time.Time{}}
	r.storage = `min_free = "40MiB"`
	r.checks = "first_check = \"30ms\"\ncheck_interval = \"100ms\"\nmax_checks = 1000000\n"
	return r
}

func newRig(t *testing.T, parent string, retention time.Duration) *rig {
	r := newClients(t, len(t.Name()), retention)
	r.data = filepath.Join(parent, "data")
	var err error
	r.broker, err = harness.New(harness.Options{Binary: program, Dir: t.TempDir()})
	r.must(err)
	t.Cleanup(func() {
		if r.broker.Kill(); t.Failed() {
			t.Logf("seed %d; the last error of a client: %v\n%s", *seed, r.lastError, r.broker.Log())
		}
	})
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) note(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *rig) now() moment { return moment{r.run, time.Now()} }

func (r *rig) configure(fsync string) { r.broker.TOML = r.settings(r.data, fsync) }

func (r *rig) settings(data, fsync string) string {
	return fmt.Sprintf("data_dir = %q\n[storage]\nfsync = %q\nretention = %q\nsegment_size = \"1MiB\"\n%s\n"+
		"[transactions]\n%s%s", data, fsync, r.retention, r.storage, r.checks, r.more)
}

// start begins a run, and audits what the last one left. It returns how long the broker took.
func (r *rig) start(fsync string) time.Duration {
	r.t.Helper()
	r.configure(fsync)
	began := time.Now()
	r.must(r.broker.Start())
	took := time.Since(began)
	if r.run++; r.run == 1 {
		c, err := client.Connect(r.t.Context(), r.broker.NameServer, client.Options{})
		r.must(err)
		defer c.Close()
		r.must(c.CreateTopic(r.t.Context(), topic, queues))
	}
	r.connected(func(ctx context.Context, conn *client.Conn) {
		r.must(r.audit(ctx, conn))
		r.must(r.findIdleGroups(ctx, conn))
	})
	return took
}

func (r *rig) connected(do func(context.Context, *client.Conn)) {
	r.t.Helper()
	r.must(r.visit(func(ctx context.Context, conn *client.Conn) error { do(ctx, conn); return nil }))
}

// visit lends do a connection to r.broker.
func (r *rig) visit(do func(context.Context, *client.Conn) error) error {
	ctx, cancel := context.WithTimeout(r.t.Context(), 10*time.Minute)
	defer cancel()
	conn, err := dial(ctx, r.broker, nil)
	if err != nil {
		return err
	}
	return do(ctx, conn)
}

// audit reads each queue from where the last audit ended.
func (r *rig) audit(ctx context.Context, conn *client.Conn) error {
	for queue := range queues {
		for at := &r.audited[queue]; ; {
			pulled, err := conn.Pull(ctx, client.Pull{Group: auditor, Queue: queueOf(queue), Offset: *at, Max: 256, Filter: "*"})
			if err != nil {
				return fmt.Errorf("audit offset %d of queue %d: %w", *at, queue, err)
			}
			for i := range pulled.Messages {
				r.saw(auditor, &pulled.Messages[i])
			}
			if *at = pulled.Next; *at >= pulled.Max || pulled.Code == remoting.PullOffsetMoved {
				r.note(func() { r.floors = append(r.floors, floor{place{queue, pulled.Min}, time.Now()}) })
			}
			if r.ends[queue] = pulled.Max; *at >= pulled.Max {
				break
			}
		}
	}
	return nil
}

// findIdleGroups notes where the last run's idle groups are. It then deletes
// them, or retention would record each passing each of them.
func (r *rig) findIdleGroups(ctx context.Context, conn *client.Conn) error {
	idle := map[string]bool{}
	for ; r.looked < len(r.promises); r.looked++ {
		if p := &r.promises[r.looked]; p.group != steady {
			found, _, err := position(ctx, conn, p.group, p.queue)
			if err != nil {
				return err
			}
			p.found, idle[p.group] = &found, true
		}
	}
	for group := range idle {
		_, err := conn.Do(ctx, remoting.DeleteGroup, nil, remoting.String("groupName", group), remoting.Bool("cleanOffset", true))
		if err != nil {
			return err
		}
	}
	return nil
}

// judge lets the consumers and the waiting messages catch up, reads all that is kept once more, and checks the history.
func (r *rig) judge() (v verdict) {
	if r.retention == longRetention { // so only what is there now counts
		r.sights = keep(r.sights, func(s sight) bool { return s.reader != auditor })
	}
	r.audited = [queues]int64{}
	defer r.work(r.answerChecks, r.consumeSteadily, r.consumeAfresh)()
	r.eventually(200*time.Millisecond, func() bool {
		v = verdict{}
		if err := r.visit(r.survey); err != nil {
			v.fail("unreadable: %v", err)
			return false
		}
		r.note(func() { v = r.check() })
		for group, at := range r.positions {
			if at != r.ends {
				v.fail("stuck: %s is at %v, and the queues end at %v", group, at, r.ends)
			}
		}
		return len(v.violations) == 0
	})
	return v
}

// survey reads the consumers' positions, then the queues, and then the journal.
func (r *rig) survey(ctx context.Context, conn *client.Conn) (err error) {
	r.positions = map[string][queues]int64{}
	for _, group := range []string{steady, fresh} {
		var at [queues]int64
		for queue := range queues {
			if at[queue], _, err = position(ctx, conn, group, queue); err != nil {
				return err
			}
		}
		r.positions[group] = at
	}
	if err := r.audit(ctx, conn); err != nil {
		return err
	}
	return r.readJournal()
}

// catchUp has both groups start, and commit all that is in the queues.
func (r *rig) catchUp() {
	r.t.Helper()
	defer r.work(r.consumeSteadily, r.consumeAfresh)()
	r.connected(func(ctx context.Context, conn *client.Conn) {
		r.must(r.audit(ctx, conn))
		for _, group := range []string{steady, fresh} {
			for queue := range queues {
				r.await(group+" has caught up", func() bool { at, _, _ := position(ctx, conn, group, queue); return at >= r.ends[queue] })
			}
		}
	})
}

func keep[T any](all []T, want func(T) bool) (kept []T) {
	for _, item := range all {
		if want(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func (r *rig) readJournal() (err error) {
	r.decisions, err = readDecisions(r.broker, "")
	return err
}

// readDecisions returns all of a group's, or everyone's, newest first.
func readDecisions(b *harness.Broker, group string) (all []decision.Decision, err error) {
	for before := ""; ; {
		body, err := b.Get("/api/v1/decisions?limit=1000&group=" + group + "&before=" + before)
		var page adminapi.Decisions
		if err := cmp.Or(err, json.Unmarshal(body, &page)); err != nil {
			return nil, err
		}
		if all, before = append(all, page.Decisions...), page.Next; before == "" {
			return all, nil
		}
	}
}

// finish fails the test unless the history is sound, and the data directory too.
func (r *rig) finish() verdict {
	r.t.Helper()
	v := r.judge()
	r.report(v)
	r.checkArchive(r.data)
	r.must(r.broker.Stop())
	r.command(0, "verify")
	return v
}

func (r *rig) report(v verdict) {
	r.t.Helper()
	for _, violation := range v.violations[:min(len(v.violations), 10)] {
		r.t.Error(violation)
	}
	r.t.Logf("%d violations; %d messages acknowledged, of which %d lost as allowed and %d expired unaudited; %d starts and resets",
		len(v.violations), v.acked, len(v.lost), v.expired, len(r.promises))
}

// command runs a subcommand, which must exit with status, and returns what it printed.
func (r *rig) command(status int, args ...string) string {
	r.t.Helper()
	cmd := r.broker.Command(args...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status {
		r.t.Fatalf("broker %v: want status %d, got %v\n%s", args, status, err, out)
	}
	return string(out)
}

func (r *rig) backUp() (file string) {
	file = filepath.Join(r.t.TempDir(), "backup")
	r.command(0, "backup", file)
	return file
}

func (r *rig) restore(file string) {
	r.must(os.RemoveAll(r.data))
	r.command(0, "restore", file)
}
