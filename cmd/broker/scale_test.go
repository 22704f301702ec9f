package main

import (
	"flag"
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/client"
)

var scale = flag.Int("scale", 30, "for BenchmarkOperator: N topics, N groups and N*N decisions")

// BenchmarkOperator times each command, and each call of the console's pages that no command makes.
func BenchmarkOperator(b *testing.B) {
	const queues = 8
	s := newSite(b, "[storage]\nfsync = 'interval'\n[journal]\nmax_decisions = 1_000_000_000")
	ctx, api := b.Context(), adminapi.NewClient("http://"+s.broker.Admin(), "benchmark")
	c, err := client.Connect(ctx, s.broker.NameServer(), client.Options{})
	must(b, err)
	defer c.Close()

	var filling errgroup.Group
	filling.SetLimit(16)
	for i := range *scale {
		topic, group := fmt.Sprint("topic-", i), fmt.Sprint("group-", i)
		must(b, c.CreateTopic(ctx, topic, queues))
		producer, err := c.Producer(ctx, topic)
		must(b, err)
		filling.Go(func() (err error) {
			for n := 0; n < 2*queues && err == nil; n++ {
				_, err = producer.Send(ctx, client.Message{Body: make([]byte, 1024), Keys: []string{fmt.Sprint("key-", n)}})
			}
			for n := 0; n*queues < *scale && err == nil; n++ {
				reset := adminapi.ResetRequest{Topic: topic, To: fmt.Sprint(1 - n%2), New: true, Execute: true}
				_, err = adminapi.Post[adminapi.Plan](ctx, api, adminapi.Path("groups", group, "reset"), reset)
			}
			return err
		})
	}
	must(b, filling.Wait())
	last := decoded[adminapi.Plan](s, "reset group-0 --topic topic-0 --to latest --execute").Operation

	for _, c := range [][2]string{
		{"explain", "explain group-0"}, {"doctor", "doctor"}, {"groups", "group list"}, {"lag", "lag"},
		{"topics", "topic list --admin " + s.broker.Admin()}, {"topics-by-name-server", "topic list"}, {"topic", "topic show topic-0"}, {"policies", "policy list"},
		{"trace", "trace"}, {"trace-group", "trace --group group-0"},
		{"messages", "message --topic topic-0"}, {"message-by-key", "message --topic topic-0 --key key-3"},
		{"preview", "policy preview group-0 --topic topic-0"}, {"undo", "undo " + last},
		{"as-of", "reset group-0 --topic topic-0 --as-of now"}, {"reset", "reset group-0 --topic topic-0 --to 1h --execute"},
	} {
		b.Run(c[0], func(b *testing.B) {
			for b.Loop() {
				_, err := s.try(c[1])
				must(b, err)
			}
		})
	}
	for _, page := range [][2]string{
		{"overview", "/overview"}, {"topics", "/topics"}, {"history", "/groups/group-0/history?topic=topic-0"},
		{"decisions", "/decisions?group=group-0&limit=1000"},
	} {
		b.Run("page-"+page[0], func(b *testing.B) {
			for b.Loop() {
				_, err := adminapi.Get[any](ctx, api, adminapi.Route(page[1]))
				must(b, err)
			}
		})
	}
}
