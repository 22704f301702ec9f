package transactions_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/producing/producerconns"
	"github.com/tidemarkmq/tidemark/core/internal/producing/transactions"
	mt "github.com/tidemarkmq/tidemark/core/internal/testing/messagingtest"
	"github.com/tidemarkmq/tidemark/internal/message"
)

// halves opens n transactions of a group.
func halves(tb testing.TB, r *mt.Rig, group string, n int) {
	for range n - 1 {
		draft, err := r.Producer.Prepare(mt.Request("t", "x", "TRAN_MSG", "true", "PGROUP", group))
		mt.Must(tb, err)
		mt.Must(tb, draft.Store(nil))
	}
	half(r, group, "x")
}

// picky may be asked only about one topic.
type picky struct {
	producer
	topic string
}

func (p picky) MayCheck(half *message.Stored) bool { return half.Topic == p.topic }

func TestTransactionsWithNobodyToAskCostAsMuchAsOne(t *testing.T) {
	for _, stranger := range []bool{false, true} {
		const n, rounds = 200, 10
		var looks atomic.Int64 // each look at a transaction reads the clock once
		now := func() time.Time { looks.Add(1); return time.Now() }
		r := mt.Start(t, mt.Options{Transactions: transactions.Options{FirstCheck: soon, CheckInterval: soon, MaxChecks: 1 << 20, Now: now}})
		if stranger {
			r.Producers.Heartbeat(picky{make(producer, 1), "another"}, producerconns.Identity{ClientID: "stranger"}, []string{"away"})
		}
		halves(t, r, "away", n)
		other := join(r, "other", 1<<16)
		half(r, "other", "x")
		other.next(t) // so each of the rest has had its first look
		looks.Store(0)
		from := len(other)
		mt.Eventually(t, "more checks", func() bool { return len(other) >= from+rounds })
		if got, checks := looks.Load(), len(other)-from; got > int64(5*checks) {
			t.Errorf("%d looks beside %d checks of another group", got, checks)
		}

		back, asked, checks := join(r, "away", 1<<16), map[int64]bool{}, 0
		mt.Eventually(t, "a check of each", func() bool {
			for ; len(back) > 0 && len(asked) < n; checks++ {
				asked[(<-back).Handle] = true
			}
			return len(asked) == n
		})
		if checks > 3*n {
			t.Errorf("it took %d checks to reach each of %d", checks, n)
		}
	}
}

func TestATransactionThatWaitsHoldsUpNoOther(t *testing.T) {
	clock := mt.NewClock()
	o := mt.Options{Transactions: transactions.Options{FirstCheck: soon, CheckInterval: soon, MaxChecks: 1 << 20, MaxAge: time.Hour, Now: clock.Now}}
	o.Store.Now = clock.Now
	r := mt.Start(t, o)
	ended := half(r, "g", "ended")
	halves(t, r, "g", 3)
	clock.Add(time.Minute)
	half(r, "g", "younger")
	elsewhere := r.Send(mt.Request("another", "x", "TRAN_MSG", "true", "PGROUP", "g")).Handle
	p := picky{make(producer, 1), "another"}
	r.Producers.Heartbeat(p, producerconns.Identity{ClientID: "id"}, []string{"g"})
	if got := p.next(t).Handle; got != elsewhere {
		t.Errorf("asked about %d", got)
	}
	mt.Must(t, end(r, elsewhere, "g", false))
	mt.Must(t, end(r, ended, "g", true))

	clock.Add(time.Hour - time.Second)
	if got := r.Await(message.GivenUpTopic, 0, 3); len(got) != 3 || r.Transactions.Open() != 1 {
		t.Errorf("given up: %q, with %d open", mt.Bodies(got), r.Transactions.Open())
	}
	clock.Add(time.Second)
	r.Await(message.GivenUpTopic, 0, 4)
}

// BenchmarkGrowthOfOrphans gives the cost of six seconds in which transactions have no producer.
func BenchmarkGrowthOfOrphans(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			r := mt.Start(b, mt.Options{Transactions: transactions.Options{FirstCheck: soon}})
			halves(b, r, "away", n)
			last := join(r, "last", 1)
			half(r, "last", "x")
			<-last
			time.Sleep(6 * time.Second) // for the store to come to rest
			before := mt.CPU(b)
			for b.Loop() {
				time.Sleep(6 * time.Second)
			}
			mt.ReportCPU(b, mt.CPU(b)-before)
		})
	}
}
