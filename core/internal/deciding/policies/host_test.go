package policies

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/tidemarkmq/tidemark/core/internal/base/telemetry"
	"github.com/tidemarkmq/tidemark/internal/config"
	"github.com/tidemarkmq/tidemark/internal/policy/policyproc"
	"github.com/tidemarkmq/tidemark/pluginapi"
)

func TestOnlyPoliciesInUseRun(t *testing.T) {
	r := newRig(t).start("[[policy.rule]]\ngroup = 'old-*'\nuse = 'legacy'", func(o *Options) { o.pace.idleAfter = 300 * time.Millisecond })
	if a, b := r.For("old-1"), r.For("new-1"); a != "legacy" || b != "maxoffset" {
		t.Errorf("the rules chose %s and %s", a, b)
	}
	summary := func() (s string) {
		for _, st := range r.List() {
			s += fmt.Sprint(st.Name, st.Roles, st.State, " ")
		}
		return s
	}
	const want = "legacy[rule]running maxoffset[default]running mine[]idle timestamp[]idle "
	if got := summary(); got != want {
		t.Errorf("got %s", got)
	}
	starts, err := r.ResolveStart(t.Context(), "maxoffset", facts("g"))
	if err != nil || starts[0].Offset != 8 || starts[1].Offset != 18 {
		t.Errorf("maxoffset gave %+v, %v", starts, err)
	}
	if st := r.status("maxoffset"); st.Calls != 1 || st.Failures != 0 || st.LatencyP50 <= 0 || st.Version == "" || len(st.Offers) != 5 {
		t.Errorf("got %+v", st)
	}

	first := r.mustAsk(r.Asker)
	pid, _ := strconv.Atoi(strings.TrimPrefix(first, "v1 "))
	r.await("the unused plugin to stop", func() bool { return summary() == want && gone(pid) })
	if r.mustAsk(r.Asker) == first {
		t.Error("it was not started again")
	}

	_, err = r.ResolveStart(t.Context(), "mien", facts("g"))
	if wantError(t, err, `did you mean "mine"?`); !errors.Is(err, errUnknown) {
		t.Errorf("got %v", err)
	}
}

// Limit: The time for an answer
func TestMisbehavingPluginIsReplaced(t *testing.T) {
	for group, want := range map[string]string{
		"exit":         "exit status 7); its last output: giving up",
		"hang":         "its timeout is 3s",
		"error":        "no idea",
		"out-of-range": "offset 21 is out of range for queue 1",
		"leave-out":    "left out queue 0",
		"unset":        "queue 1 has no answer",
		"huge":         "too large",
	} {
		t.Run(group, func(t *testing.T) {
			text := useMine
			if group == "hang" {
				text += "plugin.mine.timeout = '3s'"
			}
			r := newRig(t).start(text)
			old := r.status("mine").PID
			_, err := r.ask(r.Asker, group)
			wantError(t, err, `policy "mine"`, want)
			r.awaitReplacement(old)
			r.mustAsk(r.Asker)
			if st := r.status("mine"); !strings.Contains(st.LastError, want) || st.Restarts != 1 || st.Failures != 1 || st.Calls != 2 {
				t.Errorf("got %+v", st)
			}
		})
	}
}

func TestFrozenPluginIsReplacedWithoutACall(t *testing.T) {
	r := newRig(t).start(useMine, func(o *Options) { o.pace.probeTimeout = 2 * time.Second })
	old := r.status("mine").PID
	r.signal(old, syscall.SIGSTOP)
	r.awaitReplacement(old)
	r.mustAsk(r.Asker)
	if st := r.status("mine"); !strings.Contains(st.LastError, "health probes") {
		t.Errorf("got %+v", st)
	}
}

func TestOneGroupsNonsenseCostsOthersNothing(t *testing.T) {
	r := newRig(t).start(useMine)
	r.await("three replacements", func() bool {
		_, err := r.ask(r.Asker, "out-of-range")
		wantError(t, err, "out of range")
		r.mustAsk(r.Asker)
		return r.status("mine").Restarts >= 3
	})
}

func TestImpatientCallerIsNotThePluginsFault(t *testing.T) {
	r := newRig(t).start(useMine)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := r.ResolveStart(ctx, "mine", facts("hang")); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	if st := r.status("mine"); st.LastError != "" || st.Failures != 1 {
		t.Errorf("got %+v", st)
	}
}

func TestChangedChecksumKeepsThePluginDown(t *testing.T) {
	r := newRig(t)
	r.start(useMine + fmt.Sprintf("plugin.mine.sha256 = '%x'", sha256.Sum256([]byte(r.puppet("v1")))))
	r.install(r.puppet("tampered"))
	old := r.status("mine").PID
	r.signal(old, syscall.SIGKILL)
	r.await("the mismatch", func() bool {
		_, err := r.ask(r.Asker, "plain")
		return errors.Is(err, errDown) && errors.Is(err, policyproc.ErrChecksum)
	})
	if st := r.status("mine"); st.State != Down {
		t.Errorf("got %+v", st)
	}

	// The calls that it never offered go on.
	pull := pluginapi.RecoverFacts{Request: pluginapi.PullRequest, Offset: -1, Stored: 7, Max: 10}
	if got, err := r.Recover(t.Context(), "mine", pull); err != nil || got.Offset != 7 {
		t.Errorf("got %+v, %v", got, err)
	}

	r.install(r.puppet("v1"))
	r.awaitReplacement(old)
	r.mustAsk(r.Asker)
}

func TestRestartsBackOff(t *testing.T) {
	// The old process lives on, and long enough to be forgiven, which must not hurry the retries.
	r := newRig(t).start(useMine, func(o *Options) { o.pace.steadyAfter = 0 })
	r.install("#!/bin/sh\necho >> attempts\nexit 1\n")
	began := time.Now()
	_, _ = r.ask(r.Asker, "error")
	r.await("six attempts", func() bool {
		attempts, _ := os.ReadFile(filepath.Join(r.dir, "attempts"))
		return len(attempts) >= 6
	})
	if took, least := time.Since(began), (10+20+40+80+160+200)*time.Millisecond; took < least {
		t.Errorf("six attempts took %v, and the waits alone should take %v", took, least)
	}
	r.mustAsk(r.Asker)
}

func TestMissingCallsGoToMaxoffset(t *testing.T) {
	r := newRig(t).start(useMine)
	if st := r.status("maxoffset"); st.State != Running || !slices.Equal(st.Roles, []string{"fallback"}) {
		t.Errorf("got %+v", st)
	}
	plan, err := r.Merge(t.Context(), "mine", pluginapi.MergeFacts{Group: "g", Members: []pluginapi.Member{
		{Key: "1", Client: pluginapi.Client{ID: "a"}, Subscriptions: []pluginapi.Subscription{{Topic: "a"}}},
		{Key: "2", Client: pluginapi.Client{ID: "b"}, Subscriptions: []pluginapi.Subscription{{Topic: "b"}}},
	}})
	if err != nil || len(plan.Teams) != 2 || r.status("maxoffset").Calls != 1 {
		t.Errorf("got %+v, %v", plan, err)
	}
}

func TestStuckTrialsLeaveRealAnswersAlone(t *testing.T) {
	r := newRig(t).start(useMine + "policy.shadow = 'mine'")
	live := r.mustAsk(r.Asker)
	if r.Shadow().Shadow != "mine" || r.mustAsk(r.Trial()) == live {
		t.Error("the shadow has no process of its own")
	}
	var stuck sync.WaitGroup
	for range trialAllowance.inFlight + trialAllowance.waiting {
		stuck.Go(func() {
			if _, err := r.ask(r.Trial(), "held"); err != nil {
				t.Error(err)
			}
		})
	}
	gate := r.inForce().trial["mine"].gate
	r.await("the queue to fill", func() bool { return gate.waiting.Load() == gate.maxWaiting })
	if _, err := r.ask(r.Trial(), "plain"); !errors.Is(err, errBusy) {
		t.Errorf("got %v", err)
	}
	if got := r.mustAsk(r.Asker); got != live {
		t.Errorf("the real answer came from %s, not %s", got, live)
	}
	r.release()
	stuck.Wait()
}

func TestPluginOnDemandFailsAndRecovers(t *testing.T) {
	r := newRig(t)
	r.install("#!/bin/sh\necho hello\n")
	r.start("")
	_, err := r.ask(r.Asker, "plain")
	wantError(t, err, `policy "mine"`, "before the handshake")
	r.install(r.puppet("v2"))
	r.await("an answer", func() bool {
		_, err := r.ask(r.Asker, "plain")
		return err == nil
	})
}

func TestFailedStartLeavesNothingRunning(t *testing.T) {
	r := newRig(t)
	r.install(strings.Replace(r.puppet("v1"), "\n", "\necho $$ > pid\n", 1))
	// The fallback starts only once "mine" is running.
	_, err := Start(t.Context(), r.config(useMine+"plugin.maxoffset.options = { forse = true }"), Options{})
	wantError(t, err, `policy "maxoffset"`, "forse")
	text, _ := os.ReadFile(filepath.Join(r.dir, "pid"))
	if pid, err := strconv.Atoi(strings.TrimSpace(string(text))); err != nil || !gone(pid) {
		t.Errorf("process %s is left: %v", text, err)
	}
}

func TestReload(t *testing.T) {
	r := newRig(t).start(useMine)
	before, old := r.mustAsk(r.Asker), r.status("mine").PID
	const rule = "[[policy.rule]]\ngroup = 'old-*'\nuse = 'legacy'"

	r.install("#!/bin/sh\necho '1|9|unix|absent|grpc|'\n")
	wantError(t, r.Reload(t.Context(), r.config(useMine+rule)), `policy "mine"`, "protocol version 9")
	if r.For("old-1") != "mine" || r.mustAsk(r.Asker) != before {
		t.Error("a failed reload changed something")
	}

	held := r.hold(r.Asker)
	r.install(r.puppet("v2"))
	if err := r.Reload(t.Context(), r.config(useMine+rule)); err != nil {
		t.Fatal(err)
	}
	if r.For("old-1") != "legacy" || !strings.HasPrefix(r.mustAsk(r.Asker), "v2 ") {
		t.Error("the new rule or program is not in force")
	}
	r.release()
	if err := <-held; err != nil {
		t.Errorf("the call in flight: %v", err)
	}
	r.await("the old process to end", func() bool { return gone(old) })
	if st := r.status("mine"); st.Version != "v2" || st.Calls != 4 || st.Restarts != 0 {
		t.Errorf("got %+v", st)
	}
}

func TestNoCallFailsDuringReloads(t *testing.T) {
	r := newRig(t).start(useMine)
	var callers sync.WaitGroup
	reloading, done := context.WithCancel(t.Context())
	for range 2 {
		callers.Go(func() {
			for reloading.Err() == nil {
				if _, err := r.ask(r.Asker, "plain"); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	for range 3 {
		if err := r.Reload(t.Context(), r.config(useMine)); err != nil {
			t.Error(err)
		}
	}
	done()
	callers.Wait()
}

func TestCloseEndsCallsAndProcesses(t *testing.T) {
	r := newRig(t).start(useMine)
	mine, fallback, held := r.status("mine").PID, r.status("maxoffset").PID, r.hold(r.Asker)
	r.Close()
	_, late := r.ask(r.Asker, "plain")
	for _, err := range []error{<-held, late, r.Reload(t.Context(), r.config(""))} {
		if !errors.Is(err, errClosed) {
			t.Errorf("got %v", err)
		}
	}
	if !gone(mine) || !gone(fallback) {
		t.Error("a plugin is still running")
	}
}

func TestTraceContinuesIntoThePlugin(t *testing.T) {
	spans := tracetest.NewSpanRecorder()
	tracer := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)).Tracer("test")
	r := newRig(t).start(useMine, func(o *Options) { o.Tracer = tracer })
	r.mustAsk(r.Asker) // has no span, so makes none
	ctx, decision := tracer.Start(t.Context(), "decision")
	_, err := r.ResolveStart(ctx, "mine", facts("leave-out"))

	ended := spans.Ended()
	if len(ended) != 2 {
		t.Fatalf("got %d spans", len(ended))
	}
	inner, call := ended[0], ended[1]
	if call.Name() != telemetry.SpanResolveStart || !call.Parent().Equal(decision.SpanContext()) || call.Status().Description != err.Error() ||
		!slices.Contains(call.Attributes(), telemetry.Policy.String("mine")) || !slices.Contains(call.Attributes(), telemetry.PolicyVersion.String("v1")) {
		t.Errorf("the call's span is %s, with %v and %v", call.Name(), call.Attributes(), call.Status())
	}
	if inner.Name() != "thinking" || !inner.Parent().Equal(call.SpanContext()) {
		t.Errorf("the plugin's span is %s, under %v", inner.Name(), inner.Parent().SpanID())
	}
}

func BenchmarkStartAndClose(b *testing.B) {
	for b.Loop() {
		h, err := Start(b.Context(), config.Default(), Options{})
		if err != nil {
			b.Fatal(err)
		}
		h.Close()
	}
}

func BenchmarkResolveStart(b *testing.B) {
	h, err := Start(b.Context(), config.Default(), Options{})
	if err != nil {
		b.Fatal(err)
	}
	defer h.Close()
	for _, queues := range []int{8, 1000} {
		f := facts("g")
		f.Queues = make([]pluginapi.Queue, queues)
		for i := range f.Queues {
			f.Queues[i] = pluginapi.Queue{ID: i, Max: 10, Anchor: 8}
		}
		b.Run(fmt.Sprintf("queues=%d", queues), func(b *testing.B) {
			for b.Loop() {
				if _, err := h.ResolveStart(b.Context(), config.DefaultPolicy, f); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestMaxoffsetStartsFiltersForAPluginThatDoesNot(t *testing.T) {
	r := newRig(t).start(useMine)
	var spans tracetest.InMemoryExporter
	ctx, _ := sdktrace.NewTracerProvider(sdktrace.WithSyncer(&spans)).Tracer("test").Start(t.Context(), "decision")
	starts, err := r.StartFilter(ctx, "mine", pluginapi.FilterFacts{Queues: []pluginapi.FilterQueue{{ID: 3, Max: 10, Position: 7}, {ID: 1, Max: 10, Position: 4}}})
	if err != nil || starts[0].Offset != 7 || starts[1].Offset != 4 {
		t.Fatalf("got %+v, %v", starts, err)
	}
	if got := spans.GetSpans(); len(got) != 1 || got[0].Name != telemetry.SpanStartFilter || !slices.Contains(got[0].Attributes, telemetry.PolicyFallback.String("maxoffset")) {
		t.Errorf("spans: %+v", got)
	}
	if mine, fallback := r.status("mine"), r.status("maxoffset"); mine.Failures != 0 || fallback.Calls != 1 || !slices.Contains(fallback.Offers, "StartFilter") {
		t.Errorf("got %+v\nand %+v", mine, fallback)
	}
}
