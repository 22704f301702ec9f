package pluginapi_test

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/tidemarkmq/tidemark/pluginapi"
	"github.com/tidemarkmq/tidemark/plugins/policy-maxoffset/maxoffset"
)

// A whole policy: a new group gets each queue's last few messages. A real
// program ends with pluginapi.Serve(plugin); this one asks the policy itself.
func Example() {
	type options struct{ Messages int64 }
	plugin := pluginapi.Define("tail", "1.0.0", options{Messages: 10}, func(o options) (pluginapi.Policy, error) {
		return pluginapi.Policy{
			ResolveStart: pluginapi.EachQueue(func(_ pluginapi.StartFacts, q pluginapi.Queue) pluginapi.Start {
				return q.At(q.Clamp(q.Anchor-o.Messages), fmt.Sprintf("a new group gets the last %d messages", o.Messages))
			}),
		}, nil
	})

	policy, _ := plugin.Configure(map[string]any{"messages": 25})
	starts, _ := policy.ResolveStart(context.Background(), pluginapi.StartFacts{Queues: []pluginapi.Queue{{Max: 120, Anchor: 100}}})
	fmt.Println(starts[0].Offset, starts[0].Reason)
	// Output: 75 a new group gets the last 25 messages
}

func ExampleDefine() {
	type options struct{ MaxAge time.Duration }
	plugin := pluginapi.Define("fresh", "1.0.0", options{MaxAge: time.Hour}, func(o options) (pluginapi.Policy, error) {
		fmt.Println(o.MaxAge)
		return pluginapi.Policy{}, nil
	})

	for _, given := range []map[string]any{{"max_age": "3d"}, nil, {"max_aeg": "3d"}} {
		if _, err := plugin.Configure(given); err != nil {
			fmt.Println(err)
		}
	}
	// Output:
	// 72h0m0s
	// 1h0m0s
	// unknown option "max_aeg"; did you mean "max_age"?
}

// A rule can leave the cases that it does not care about to a bundled policy.
func ExampleEachQueue() {
	resolveStart := pluginapi.EachQueue(func(f pluginapi.StartFacts, q pluginapi.Queue) pluginapi.Start {
		if strings.HasPrefix(f.Group, "audit-") {
			return q.At(q.Min, "audit groups read everything")
		}
		return maxoffset.Start(f, q)
	})

	for _, group := range []string{"audit-eu", "billing"} {
		starts, _ := resolveStart(context.Background(), pluginapi.StartFacts{
			Group:  group,
			Client: pluginapi.Client{Kind: pluginapi.PushConsumer, From: pluginapi.FromLast},
			Queues: []pluginapi.Queue{{Min: 7, Max: 120, Anchor: 100}},
		})
		fmt.Println(group, starts[0].Offset)
	}
	// Output:
	// audit-eu 7
	// billing 100
}
