package consume

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/consuming/filter"
	"github.com/tidemarkmq/tidemark/core/internal/consuming/groups"
	"github.com/tidemarkmq/tidemark/core/internal/deciding/journal"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
	mt "github.com/tidemarkmq/tidemark/core/internal/testing/messagingtest"
	"github.com/tidemarkmq/tidemark/internal/decision"
	"github.com/tidemarkmq/tidemark/pluginapi"
)

const crowdQueues = 8

// catchUp runs the tasks that wait, as the connections' own goroutines would.
func (r *rig) catchUp() {
	for len(r.tasks) > 0 {
		(<-r.tasks)()
	}
}

// quiet waits until group g has nothing left to do.
func (r *rig) quiet() {
	r.until("the group to come to rest", func() (quiet bool) {
		r.catchUp()
		r.View("g", func(g *groups.Group) {
			quiet = !g.Busy() && g.Durable()
			for _, s := range r.sessions {
				quiet = quiet && g.Settled(&s.caller)
			}
		})
		return quiet
	})
}

// crowd has n members join group g together, each with a tag of its own.
func (r *rig) crowd(n int) (members []*member) {
	for i := range n {
		m := r.connect("g")
		r.must(m.Heartbeat("g", groups.Heartbeat{
			ClientID: fmt.Sprint("client-", i), Kind: pluginapi.PushConsumer, From: pluginapi.FromLast,
			Subscriptions: groups.NewSubscriptions(map[string]*filter.Filter{"T": r.parseFilter(fmt.Sprint("tag", i)), "%RETRY%g": r.parseFilter("*")}),
		}, func() {}))
		members = append(members, m)
		r.catchUp()
	}
	r.quiet()
	return members
}

// wait has each member hold a pull on every queue.
func (r *rig) wait(members []*member) {
	for _, m := range members {
		for id := range crowdQueues {
			answered := false
			m.Query("g", "T", id, func(int64, bool) { answered = true })
			r.until("the offset", func() bool { return answered })
			request := m.request(0, -1)
			request.Queue = id
			m.begin(request)
		}
	}
	r.quiet()
}

func BenchmarkGrowthOfTags(b *testing.B) {
	for _, step := range []string{"join", "leave"} {
		for _, n := range []int{50, 500} {
			b.Run(fmt.Sprint(step, "/", n), func(b *testing.B) {
				var used time.Duration
				for range b.N {
					r := newRig(b, crowdQueues, nil)
					r.wait([]*member{r.connect("g").beat(pluginapi.FromLast, "first")})
					before := mt.CPU(b)
					members := r.crowd(n)
					if step == "leave" {
						r.wait(members)
						runtime.GC()
						before = mt.CPU(b)
						for _, m := range members {
							m.Close()
							r.catchUp()
						}
						r.quiet()
					}
					used += mt.CPU(b) - before
					r.KeepMembers()
				}
				mt.ReportCPU(b, used)
			})
		}
	}
}

// BenchmarkGrowthOfAbandonment counts what 100 stopped groups cost, as retention passes them once an hour for some days.
func BenchmarkGrowthOfAbandonment(b *testing.B) {
	for _, days := range []int64{3, 30} {
		b.Run(fmt.Sprint(days), func(b *testing.B) {
			var used time.Duration
			for range b.N {
				r := newRig(b, 1, nil)
				r.send(int(24*days), "", 1)
				r.stopped(100)
				for lo := range 24 * days {
					r.pass(time.Hour)
					r.raise(func(*store.Queue) int64 { return lo + 1 })
					before := mt.CPU(b)
					r.RecordExpiry()
					r.must(r.settle())
					used += mt.CPU(b) - before
				}
				b.ReportMetric(float64(r.Journal.Counts()[journal.Label{Kind: decision.Expire, Policy: decision.ByCore}]), "decisions/op")
			}
			mt.ReportCPU(b, used)
		})
	}
}

// stopped makes n groups that have a position and no client.
func (r *rig) stopped(n int) {
	for i := range n {
		_, err := r.change(fmt.Sprint("g", i), func(g *groups.Group) error { return g.Reset([]groups.Target{{Topic: "T"}}, "operator", "why") })
		r.must(err)
	}
	r.must(r.settle())
}

func TestOnlyGroupsWithClientsAreSwept(t *testing.T) {
	r := newRig(t, 1, nil)
	r.stopped(20)
	r.restart()
	running, passing := r.reader("*"), r.connect("passing")
	_, err := passing.Members("passing")
	r.must(err)
	passing.Close()
	swept := func(want int) {
		r.until(fmt.Sprint(want, " groups to sweep"), func() bool {
			r.sweep()
			kept := r.View("passing", func(*groups.Group) {})
			r.busyMu.Lock()
			defer r.busyMu.Unlock()
			return len(r.stirring) == want && !kept
		})
	}
	swept(1)
	running.Close()
	swept(0)
}

// BenchmarkGrowthOfStoppedGroups gives the cost of three seconds in which no group has a client.
func BenchmarkGrowthOfStoppedGroups(b *testing.B) {
	for _, n := range []int{5000, 50_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			r := newRig(b, 1, nil)
			r.stopped(n)
			r.restart()
			runtime.GC()
			before := mt.CPU(b)
			for b.Loop() {
				time.Sleep(3 * sweepInterval)
			}
			mt.ReportCPU(b, mt.CPU(b)-before)
		})
	}
}

func TestMembersThatHoldMessagesAndGoTogetherShareOneLook(t *testing.T) {
	r := newRig(t, 1, nil)
	stays := r.started("*")
	var members []*receiver
	var bodies []string
	for i := range 50 {
		c := r.receiver("*")
		c.Invisible, members, bodies = 0, append(members, c), append(bodies, fmt.Sprint(i))
		r.put("T", 0, bodies[i])
		c.want(bodies[i])
	}
	r.put("T", 0, "later")
	r.quiet()
	g := r.find("g")
	for _, c := range members {
		g.rules.Unregister(&c.caller, "")
	}
	if g.rules.HasReady() {
		t.Error("each has had the waiting receives woken")
	}
	g.unlock()

	members[0].want("later") // one that comes back keeps what it takes then
	r.pass(time.Minute)
	stays.Max = 100
	stays.want(bodies...)
}
