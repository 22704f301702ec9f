package journal

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
	"github.com/tidemarkmq/tidemark/internal/decision"
	"github.com/tidemarkmq/tidemark/internal/pattern"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type fixture struct {
	*Journal
	t     testing.TB
	clock time.Time
}

func open(t testing.TB, dir string, o Options) *fixture {
	s, err := store.Open(store.Options{Dir: dir, MinFreeBytes: 1})
	check(t, err)
	t.Cleanup(func() { s.Close() })
	f := &fixture{t: t, clock: noon}
	o.Now = func() time.Time { return f.clock }
	f.Journal, err = Open(s, o)
	check(t, err)
	return f
}

func starts(topic string, n int) []decision.Decision {
	ds := make([]decision.Decision, n)
	for i := range ds {
		ds[i] = decision.Decision{
			Topic: topic, Queue: new(i), Client: "10.0.0.7@1", Policy: "maxoffset", Result: decision.Moved, To: new(int64(100 + i)),
			Reason: "the group first subscribed when the queue ended here",
			Facts: fmt.Appendf(nil, `{"now":"2026-03-01T12:00:00Z","group":"billing","topic":"orders","client":{"id":"10.0.0.7@1","kind":"push",`+
				`"from":"last"},"anchor":"2026-03-01T12:00:00Z","queues":[{"id":%d,"min":0,"max":100,"bytes_since":4096,"anchor":100}]}`, i),
		}
	}
	return ds
}

func (f *fixture) decide(kind decision.Kind, group string, ds []decision.Decision) []decision.Decision {
	op := f.Begin(kind, group)
	check(f.t, f.store.Append(store.Entry{Changes: op.Record(ds), Lazy: true}, nil))
	op.End(nil)
	return ds
}

// settle waits until all that was decided can be read.
func (f *fixture) settle() {
	_, err := f.store.Write(store.Entry{Changes: []store.Change{{Key: "test", Value: []byte{1}}}, Lazy: true})
	check(f.t, err)
}

func (f *fixture) all(q Query) (ids []string) {
	f.settle()
	for d, err := range f.All(q) {
		check(f.t, err)
		ids = append(ids, d.ID)
	}
	return ids
}

func TestDecisionsSurviveARestartAndIDsKeepRising(t *testing.T) {
	dir := t.TempDir()
	f := open(t, dir, Options{})
	ds := f.decide(decision.Start, "billing", starts("orders", 2))
	if d := ds[1]; d.Operation != ds[0].ID || d.ID <= ds[0].ID || !d.Time.Equal(noon) || d.Group != "billing" ||
		strings.Trim(d.TraceID, "0") == "" || d.TraceID != ds[0].TraceID || d.SpanID == ds[0].SpanID {
		t.Fatalf("recorded %+v", ds)
	}
	if got := f.Counts(); !reflect.DeepEqual(got, map[Label]int64{{decision.Start, "maxoffset"}: 2}) {
		t.Errorf("counts: %v", got)
	}
	ds[1].Shadow = &decision.Shadow{Policy: "legacy", Differs: true}
	check(t, f.SetShadows(ds[1:]))
	f.settle()
	check(t, f.store.Close())

	f = open(t, dir, Options{})
	typed := " " + strings.ToUpper(strings.NewReplacer("0", "o", "1", "l").Replace(ds[1].ID)) + "\r\n"
	if got, err := f.Get(typed); err != nil || !reflect.DeepEqual(got, ds[1]) {
		t.Errorf("Get(%q) = %+v, %v", typed, got, err)
	}
	if page, err := f.List(Query{Kind: "START"}); err != nil || !reflect.DeepEqual(page.Decisions, []decision.Decision{ds[1], ds[0]}) {
		t.Errorf("List = %+v, %v", page, err)
	}
	f.clock = noon.Add(-time.Hour)
	if next := f.decide(decision.Reset, "billing", starts("orders", 1))[0]; next.ID <= ds[1].ID {
		t.Errorf("%s follows %s", next.ID, ds[1].ID)
	}
}

func TestBadQueries(t *testing.T) {
	f := open(t, t.TempDir(), Options{})
	for _, q := range []Query{{Kind: "begin"}, {Limit: -1}, {Limit: MaxLimit + 1}, {Before: "x"}, {Operation: "uuuuuuuuuuuu"}} {
		if _, err := f.List(q); !errors.Is(err, ErrInvalid) {
			t.Errorf("%+v: %v", q, err)
		}
	}
	if _, err := f.Get("000000000000"); !errors.Is(err, ErrNotFound) {
		t.Errorf("Get: %v", err)
	}
	page, err := f.List(Query{})
	if text, _ := json.Marshal(page); err != nil || string(text) != `{"decisions":[]}` {
		t.Errorf("an empty page is %s, %v", text, err)
	}
}

func TestADecisionIsKeptWhenItsFactsCannotBe(t *testing.T) {
	f := open(t, t.TempDir(), Options{})
	ds := starts("orders", 2)
	ds[0].Facts, ds[1].Facts = []byte("{"), []byte(`"`+strings.Repeat("x", maxDocument)+`"`)
	f.decide(decision.Start, "billing", ds)
	f.settle()
	for _, d := range ds {
		if got, err := f.Get(d.ID); err != nil || got.Reason != d.Reason || got.Facts != nil {
			t.Errorf("%s: %v", d.ID, err)
		}
	}
}

func TestQueriesAgreeWithAPlainList(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	group := func() string { return pick("a", "ab", `a""`, "a/", "!a", fmt.Sprint("b", random.IntN(2*maxMerged))) }
	topic := func() string { return pick("", "t", "tt", "start") }
	kind := func() decision.Kind { return decision.Kind(pick("start", "start", "merge", "reset")) }
	f := open(t, t.TempDir(), Options{})
	var model []decision.Decision
	for i := range runsAtOnce + 100 {
		f.clock = f.clock.Add(time.Duration(random.IntN(3)) * time.Millisecond)
		ds := starts(topic(), 1+random.IntN(2))
		if i == 500 {
			ds = starts("t", 2*maxRun+1)
		}
		ds = append(ds, starts(topic(), random.IntN(2))...)
		ds[len(ds)-1].Kind = kind()
		model = append(model, f.decide(kind(), group(), ds)...)
		if i%50 == 0 {
			model = append(model, f.decide(groupless[i/50%2], "", starts(topic(), 1))...)
		}
	}
	some := func() decision.Decision { return model[random.IntN(len(model))] }
	for i := range 120 {
		q := Query{Limit: 1 + random.IntN(300)}
		for _, narrow := range []func(){
			func() { q.Group = group() }, func() { q.Topic = topic() }, func() { q.Kind = kind() },
			func() { q.Since = some().Time }, func() { q.Until = some().Time }, func() { q.Operation = some().Operation },
			func() { q.Group = pick("a*", "b?", "*", "c*") },
			func() {
				q.VisibleGroups = []string{"ab", pick("a*", "?a", "c"), pick("b*", "b?", "a?")}
				q.Visible = func(group, topic string) bool {
					return group == "" && topic == "t" || slices.ContainsFunc(q.VisibleGroups, func(p string) bool { return pattern.Selects(p, group) })
				}
			},
		} {
			if i > 0 && random.IntN(3) == 0 {
				narrow()
			}
		}
		var want []string
		for _, d := range model {
			if pattern.Selects(q.Group, d.Group) && (q.Visible == nil || q.Visible(d.Group, d.Topic)) &&
				(q.Topic == "" || d.Topic == q.Topic) && (q.Kind == "" || d.Kind == q.Kind) &&
				(q.Operation == "" || d.Operation == q.Operation) && !d.Time.Before(q.Since) && (q.Until.IsZero() || d.Time.Before(q.Until)) {
				want = append(want, d.ID)
			}
		}
		if got := f.all(q); !slices.Equal(got, want) {
			t.Fatalf("All(%+v) has %d decisions, want %d", q, len(got), len(want))
		}
		var got []string
		for more := true; more; more = q.Before != "" {
			page, err := f.List(q)
			check(t, err)
			if n := len(page.Decisions); n != min(q.Limit, len(want)-len(got)) || n == 0 && q.Before != "" {
				t.Fatalf("List(%+v) has %d decisions", q, n)
			}
			for _, d := range page.Decisions {
				got = append(got, d.ID)
			}
			q.Before = page.Next
		}
		if slices.Reverse(got); !slices.Equal(got, want) {
			t.Fatalf("the pages of %+v have %d decisions, want %d", q, len(got), len(want))
		}
	}
}

func TestTrimRemovesWholeOperationsOldestFirst(t *testing.T) {
	f := open(t, t.TempDir(), Options{Retention: 24 * time.Hour, MaxDecisions: 2500})
	decide := func(n int) {
		ds := f.decide(decision.Start, "bad \xff\xfe", starts("orders", n))
		for i := range ds {
			ds[i].Shadow = &decision.Shadow{}
		}
		check(t, f.SetShadows(ds))
		f.settle()
	}
	trim := func(after time.Duration, want int) {
		t.Helper()
		f.clock = f.clock.Add(after)
		check(t, f.Trim(f.clock))
		if got := len(f.all(Query{})); got != want {
			t.Fatalf("%d decisions are left, want %d", got, want)
		}
	}
	decide(2490)
	decide(10)
	trim(0, 2500)
	trim(time.Hour, 2500)
	f.Begin(decision.Start, "never stored").Record(starts("orders", 5000))
	trim(time.Hour, 2500)
	decide(1)
	trim(0, 11)
	decide(2489)
	trim(time.Hour, 2500)
	trim(21*time.Hour, 2500)
	trim(time.Millisecond, 2490)
	f.limit.bytes = 1
	trim(0, 0)
	check(t, f.store.Ascend("journal/", store.PrefixEnd("journal/"), func(key string, _ []byte) bool {
		t.Errorf("%q is left behind", key)
		return false
	}))
}

// Limit: Live readers of the journal, such as `broker trace --follow`
func TestASlowFollowerIsToldWhatItMissed(t *testing.T) {
	f := open(t, t.TempDir(), Options{})
	follower, err := f.Follow(Query{Topic: "orders"})
	check(t, err)
	end := func(err error, ds ...decision.Decision) []decision.Decision {
		op := f.Begin(decision.Start, "billing")
		op.Record(ds)
		op.End(err)
		return ds
	}
	next := func() Batch {
		b, err := follower.Next(t.Context())
		check(t, err)
		return b
	}
	end(errors.New("disk full"), starts("orders", 1)...)
	end(nil, starts("other", 1)...)
	end(nil, append(starts("other", 1), starts("orders", backlogDecisions+1)...)...)
	first, last := end(nil, starts("orders", 2)...), end(nil, starts("orders", 3)...)
	if got := len(next().Decisions); got != backlogDecisions+1 {
		t.Errorf("the first batch has %d decisions", got)
	}
	later := end(nil, starts("orders", 1)...)
	*later[0].To = -1 // the caller's own memory
	if b := next(); b.Decisions != nil || b.Missed != (Gap{5, first[0].ID, last[2].ID}) {
		t.Errorf("the gap is %+v", b)
	}
	if d := next().Decisions[0]; d.ID != later[0].ID || *d.To != 100 {
		t.Errorf("after the gap: %+v", d)
	}

	for range maxFollowers - 1 {
		_, err := f.Follow(Query{})
		check(t, err)
	}
	if _, err := f.Follow(Query{}); !errors.Is(err, ErrBusy) {
		t.Errorf("one follower too many: %v", err)
	}
	go follower.Close()
	if _, err := follower.Next(t.Context()); !errors.Is(err, errClosed) {
		t.Errorf("after Close: %v", err)
	}
	follower.Close()
	_, err = f.Follow(Query{})
	check(t, err)
}

func FuzzParseID(f *testing.F) {
	f.Add("1KJMXO000lab", uint64(1))
	f.Fuzz(func(t *testing.T, text string, n uint64) {
		if got, err := parseID(text); err == nil && got > maxID {
			t.Fatalf("%q is out of range", text)
		}
		if got, err := parseID((id(n) & maxID).String()); err != nil || got != id(n)&maxID {
			t.Fatalf("%d reads back as %d, %v", n, got, err)
		}
	})
}
