package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/eventually"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

// These tests hold the commands to telling all: nothing is cut off, stale or ignored without a word.

func (s *site) omits(text string, unwanted ...string) {
	s.Helper()
	for _, word := range unwanted {
		if strings.Contains(text, word) {
			s.Errorf("%q is in:\n%s", word, text)
		}
	}
}

func TestLagAndTraceTakePatterns(t *testing.T) {
	t.Parallel()
	s := newSite(t, unsynced)
	s.says("topic create orders --queues 2")
	s.says("topic create clicks --queues 1")
	place := func(group, topic string) {
		s.says("reset " + group + " --new --to earliest --execute --topic " + topic)
	}
	place("shop-a", "orders")
	place("shop-b", "clicks")
	place("billing", "orders")
	s.omits(s.says("lag shop-*", "shop-a", "shop-b"), "billing")
	s.omits(s.says("lag shop-[b-z] --json", "shop-b"), "shop-a")
	s.omits(s.says("trace --group shop-?", "shop-a on orders", "shop-b on clicks"), "billing")
	s.omits(s.says("trace --group shop-* --topic ord* -n 1", "shop-a on orders"), "billing", "clicks", "older")
	s.says("trace --group none-*", "No decisions")
	s.fails(exitNotFound, "lag none-*", "no group matches")
	s.fails(exitInvalid, "lag shop.*", "can match no group")

	out, _ := s.background("trace --follow --group shop-*")
	s.awaits(out.String, "shop-b")
	place("other", "orders")
	place("shop-c", "orders")
	s.omits(s.awaits(out.String, "shop-c on orders, queues 0-1: "), "other")
}

func TestAStartOnManyQueuesHidesNoOtherDecision(t *testing.T) {
	t.Parallel()
	s := newSite(t, unsynced)
	s.says("topic create orders --queues 128")
	s.says("topic create clicks --queues 1")
	s.says("reset earlier --new --topic clicks --to earliest --execute")
	s.pull(s.join("billing", "worker", "*"), "billing")
	s.omits(s.says("trace", "earlier on clicks", "billing on orders, queues 0-127: started at 0"), "older")
	s.omits(s.says("trace -n 1", "There are older decisions", "queues 0-127"), "earlier on")
	if out := s.says("trace --json", "There are older decisions"); strings.Count(out, `"operation"`) != 50 {
		t.Errorf("want 50 decisions, got:\n%s", out)
	}
}

func TestTraceShowsAPlansRefusals(t *testing.T) {
	t.Parallel()
	s := newSite(t, strings.Replace(gateConfig(t), "'1'", "'merge'", 1))
	s.says("topic create orders --queues 1")
	s.join("billing", "first", "a")
	s.join("billing", "second", "b")
	s.comesToSay("trace --kind merge", "why: the first member wins", "refused member second: it came later")
}

func TestADeletionIsNotCalledAReset(t *testing.T) {
	t.Parallel()
	s := newSite(t, unsynced)
	s.says("topic create orders --queues 1")
	s.says("reset billing --new --topic orders --to earliest --execute")
	id := decoded[adminapi.Plan](s, "group delete billing --execute").Operation
	s.omits(s.says("trace -n 1", "position deleted at 0"), "reset")
	s.says("undo "+id+" --execute", "before deletion "+id)
	s.says("trace -n 1", "undid deletion")
}

func TestListsOfMessagesSayWhatTheyLeaveOut(t *testing.T) {
	t.Parallel()
	s := newSite(t, unsynced)
	s.says("topic create orders --queues 1")
	s.says("send orders m --key k --count 65")
	for query, more := range map[string]bool{
		"--limit 64": true, "--limit 65": false, "--offset 60 --limit 4": true, "--offset 60 --limit 5": false, "--key k --limit 100": true,
	} {
		if list := decoded[adminapi.Messages](s, "message --topic orders "+query); list.More != more {
			t.Errorf("%s gave %d messages, and more is %v", query, len(list.Messages), list.More)
		}
	}
	s.says("message --topic orders --limit 2", "There are more than these 2")
	s.says("send orders m --key two --count 2")
	s.omits(s.says("message --topic orders --key two --limit 2"), "more")

	for i := range 53 {
		decoded[adminapi.Plan](s, fmt.Sprintf("reset g%02d --new --topic orders --to earliest --execute", i))
	}
	s.says("message --topic orders --limit 1", "group g49: pending", "And 3 more groups")
	s.omits(s.says("message --topic orders --limit 1 --group g5*", "g50: pending", "g52: pending"), "g49", "more groups")
}

func TestATopicsMembersAreThoseThatWantIt(t *testing.T) {
	t.Parallel()
	s := newSite(t, unsynced)
	s.says("topic create orders --queues 1")
	s.says("topic create clicks --queues 1")
	s.join("billing", "a", "*")
	s.join("billing", "b", "*")
	s.subscribe(s.dial(), "billing", "c", remoting.Subscription{Topic: "clicks", Expression: "*"})
	s.comesToSay("topic show orders", "billing 2 0")
	s.comesToSay("topic show clicks", "billing 1 0")
}

func TestAReloadNamesWhatItIgnores(t *testing.T) {
	t.Parallel()
	s := newSite(t, unsynced)
	s.omits(s.says("reload"), "restart:")
	s.configure("[storage]\nretention = '5d'\n[log]\nlevel = 'debug'")
	for _, command := range []string{"reload --preview", "reload", "reload"} {
		s.says(command, "not in force until a restart: log.level, storage.fsync.")
	}
	s.says("reload --json", `"needs_restart":["log.level","storage.fsync"]`)
	s.awaits(s.log.String, `keys="log.level, storage.fsync"`)
	s.restart()
	s.omits(s.says("reload"), "restart:")

	s.configure("[storage]\nfsnc = 1")
	s.fails(exitConflict, "reload", "fsnc")
	s.fails(exitConflict, "reload --config "+s.file, "nothing is reloaded", "fsnc")
}

func TestAPluginThatHasRecoveredReadsSo(t *testing.T) {
	t.Parallel()
	s := newSite(t, roomyDisk+gateConfig(t))
	gate := func() adminapi.Policy { return decoded[adminapi.Policies](s, "policy list").Policies[0] }
	crash := func() {
		old := gate().PID
		if old == 0 {
			t.Fatal("the plugin is not running")
		}
		plugin, err := os.FindProcess(old)
		must(t, err)
		must(t, plugin.Kill())
		eventually.True(t, "a new process", func() bool { p := gate(); return p.PID != old && p.State == "running" })
	}
	crash()
	s.omits(s.says("policy list", "gate recovered at"), "last failed")
	s.says("doctor", "Nothing is wrong")
	for range 3 {
		crash()
	}
	s.fails(exitWarning, "doctor", "has recovered, but has failed anew 3 times")
}

func TestCommandsRefuseWhatTheyWouldIgnore(t *testing.T) {
	t.Parallel()
	s := newSite(t, unsynced)
	s.says("topic create orders --queues 1")
	s.says("reset billing --new --topic orders --to earliest --execute")
	s.fails(exitInvalid, "policy release billing --to latest --topic=", "cannot be empty")
	s.fails(exitInvalid, "reset billing --topic orders --to latest --broker=", "cannot be empty")
	s.fails(exitInvalid, "reset billing --topic orders --to=-5", "as a shift; see --shift")
	s.fails(exitInvalid, "topic list --admin "+s.broker.Admin()+" --name-server "+s.broker.NameServer(), "are for the name server")

	_, err := s.dial().Do(t.Context(), remoting.CreateTopic, nil, remoting.String("topic", "orders"),
		remoting.Int("readQueueNums", 1), remoting.Int("writeQueueNums", 1), remoting.Int("perm", remoting.PermRead))
	must(t, err)
	s.says("topic create orders --queues 2 --wait 0", "it was closed to producers or to consumers, and is open now")
}

func TestCommandsNameTheBrokersThatTheyDoNotCover(t *testing.T) {
	t.Parallel()
	s := newSite(t, roomyDisk)
	other := newSite(t, fmt.Sprintf("[cluster]\nbroker_name = 'broker-b'\nname_servers = [%q]", s.broker.NameServer()))
	eventually.True(t, "the other broker", func() bool {
		s.says("topic create orders --queues 1")
		s.says("lag")
		_, err := other.try("topic show orders")
		return err == nil && s.topic("orders").OtherBrokers != nil
	})
	other.join("billing", "far", "*")
	s.join("billing", "near", "*")
	for _, command := range []string{
		"doctor", "trace", "topic show orders", "topic list --admin " + s.broker.Admin(), "message --topic orders",
		"dead-letters list billing", "dead-letters resend billing", "transactions given-up",
	} {
		s.comesToSay(command, "This does not cover the rest of the cluster: broker-b.")
	}
	s.says("group members billing", "near", "far", "on broker-b: ")
	s.says("topic delete orders --execute", "erased within", "It stays on broker-b")
}
