package main

import (
	"strings"
	"testing"

	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

func TestADormantTopicIsNoLagAndCanBeForgotten(t *testing.T) {
	t.Parallel()
	s := newSite(t, "[storage]\nmin_free = '1MiB'")
	s.says("topic create orders --queues 1")
	s.says("topic create refunds --queues 1")
	orders, refunds := remoting.Subscription{Topic: "orders", Expression: "*"}, remoting.Subscription{Topic: "refunds", Expression: "*"}
	member := s.dial()
	s.subscribe(member, "billing", "one", orders, refunds)
	s.pull(member, "billing")
	s.fails(exitConflict, "group forget billing --topic orders --execute", "only what is dormant")
	s.subscribe(member, "billing", "one", refunds)
	s.says("send orders m --count 20")
	s.says("send refunds m --count 3")

	const apart = "orders (all) 20 broker group forget billing --topic orders"
	s.says("lag billing", "In all: 3 messages", apart)
	s.says("lag", "billing running 1 3 maxoffset refunds (dormant: orders)")
	s.says("explain billing", "1 member, 3 messages behind", "Topic orders: dormant", apart)
	s.says("doctor", "Nothing is wrong", apart)
	s.says("topic show orders", "billing (dormant) 0 0")
	stats, err := s.dial().Do(t.Context(), remoting.GetConsumeStats, nil, remoting.String("consumerGroup", "billing"))
	must(t, err)
	if body := string(stats.Body); strings.Contains(body, `"topic":"orders"`) || !strings.Contains(body, `"topic":"refunds"`) || !strings.Contains(body, `"dormantTopics":["orders"]`) {
		t.Errorf("mqadmin is told %s", body)
	}
	member.Close()
	s.comesToSay("lag", "billing stopped 0 3")

	preview := decoded[adminapi.Plan](s, "group forget billing --topic orders --note INC-7")
	s.says("send orders m")
	done := decoded[adminapi.Plan](s, "apply "+preview.Preview)
	if preview.Skipped != 20 || done.Skipped != 21 {
		t.Fatalf("the preview gave up %d messages and the move %d, want 20 and 21", preview.Skipped, done.Skipped)
	}
	s.restart()
	s.stands("billing")
	s.says("trace --group billing --kind reset", "had the group forget topic orders: INC-7")
	s.says("undo --execute " + done.Operation)
	s.stands("billing", 0)
	s.says("lag billing", "In all: 3 messages", "orders (all) 21")
}

func TestADormantLaneCanBeForgotten(t *testing.T) {
	s, a, b, _ := tagged(t)
	s.commit(b, "billing", 4)
	s.commit(a, "billing", 6)
	s.fails(exitConflict, "group forget billing --topic orders --tag b", "only what is dormant")
	s.leave(b, "b")
	s.says("explain billing", "4 messages behind", "tag b at 4 (dormant)", "orders tag b 6")
	s.fails(exitNotFound, "group forget billing --topic orders --tag c", "no such lane", "tag b")
	s.fails(exitNotFound, "group forget billing --topic other", "has not subscribed")
	s.fails(exitInvalid, "group forget billing --topic orders --tag=", "cannot be empty")
	s.fails(exitInvalid, "group forget billing --tag b", "name a topic")

	s.says("group forget billing --topic orders --tag b", "Skips 3 of tag b (dormant)", "preview")
	done := decoded[adminapi.Plan](s, "group forget billing --topic orders --tag b --execute")
	if out := s.says("explain billing", "a lane forgotten"); strings.Contains(out, "Dormant") {
		t.Fatal("the lane is still there")
	}
	s.says("message --topic orders --queue 0 --offset 2 --limit 1", "consumed")

	s.commit(a, "billing", 10)
	s.says("undo --execute " + done.Operation)
	s.says("lag billing", "tag a at 10; tag b at 4 (dormant)")
}

func TestADormantFilterIsNamedByItsText(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.says("topic create orders --queues 1")
	member := s.dial()
	s.subscribe(member, "billing", "one", remoting.Subscription{Topic: "orders", Expression: "TAGS = 'a'", Type: remoting.ExpressionSQL})
	s.pull(member, "billing")
	s.subscribe(member, "billing", "one", remoting.Subscription{Topic: "orders", Expression: "b"})
	s.comesToSay("lag billing", `--topic orders --sql 'TAGS = '\''a'\'''`)
	s.comesToSay("trace --group billing --kind merge", "starts at: 0 on queue 0")
	if plan := decoded[adminapi.Group](s, "explain billing").Merge; plan == nil || plan.Topic != "" {
		t.Errorf("a new filter's start is taken for the members' plan: %+v", plan)
	}
	decoded[adminapi.Plan](s, "group forget billing --topic orders --execute", "--sql", "TAGS = 'a'")
	if left := decoded[adminapi.Group](s, "lag billing").Dormant; left != nil {
		t.Fatalf("still dormant: %+v", left)
	}
}
