package metrics_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	mt "github.com/tidemarkmq/tidemark/core/internal/testing/messagingtest"
	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

const latency = "rocketmq_rpc_latency_milliseconds"

func TestHistogramsHaveApachesBuckets(t *testing.T) {
	r := start(t, "", nil)
	r.send("orders", 0)
	fields := client.SendFields(remoting.MessageQueue{Topic: "orders"}, time.Now(), nil)
	_, err := r.conn.Do(t.Context(), remoting.SendMessageV2, make([]byte, 5000), fields[:]...)
	mt.Must(t, err)

	for bound, want := range map[string]float64{"1024": 1, "4096": 1, "524288": 2} {
		r.await(want, "rocketmq_message_size_bucket", "topic=orders", "message_type=normal", "le="+bound)
	}
	scrape := r.scrape()
	bytes, _ := sum(scrape, "rocketmq_throughput_in_total")
	r.await(bytes, "rocketmq_message_size_sum")
	r.await(2, latency+"_count", "protocol_type=remoting", "request_code=send_message_v2", "response_code=success", "result=success", "is_long_polling=false")
	for name, want := range map[string]string{
		latency: "1 3 5 7 10 100 1000 2000 3000 +Inf", "rocketmq_message_size": "1024 4096 524288 1.048576e+06 2.097152e+06 4.194304e+06 +Inf",
	} {
		if got := captures(name+`_bucket.*le="(.*)"`, scrape); !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s has the bounds %v", name, got)
		}
	}
}

func TestALongPollIsTimedApart(t *testing.T) {
	r := start(t, "", nil)
	r.send("orders", 0)
	conn := r.join("billing", "one", "orders")
	r.pull(conn, "billing", "orders", 0, 1)
	_, err := conn.Pull(t.Context(), client.Pull{Group: "billing", Queue: remoting.MessageQueue{Topic: "orders"}, Offset: 1, Max: 1, Hold: 150 * time.Millisecond})
	mt.Must(t, err)
	held := []string{"request_code=pull_message", "response_code=pull_not_found", "is_long_polling=true"}
	r.await(1, latency+"_count", held...)
	r.await(0, latency+"_bucket", append(held, "le=100")...)
	r.await(1, latency+"_count", "request_code=pull_message", "response_code=success", "is_long_polling=false")
	mt.Eventually(t, "a sync and a policy's call", func() bool {
		scrape := r.scrape()
		syncs, _ := sum(scrape, "tidemark_sync_latency_seconds_sum")
		calls, _ := sum(scrape, "tidemark_plugin_latency_seconds_sum", "policy=maxoffset")
		return syncs > 0 && calls > 0
	})
}

func TestUnknownCodesShareOneSeries(t *testing.T) {
	r := start(t, "", nil)
	for code := range remoting.Code(50) {
		if _, err := r.conn.Do(t.Context(), 9000+code, nil); !remoting.HasCode(err, remoting.NotSupported) {
			t.Fatal(err)
		}
	}
	if total, series := sum(r.scrape(), latency+"_count", "request_code=other", "response_code=request_code_not_supported"); total != 50 || series != 1 {
		t.Errorf("%v requests in %d series", total, series)
	}
}
