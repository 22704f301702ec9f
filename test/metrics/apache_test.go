//go:build long

package metrics

import (
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/internal/client"
	"github.com/tidemarkmq/tidemark/internal/eventually"
	"github.com/tidemarkmq/tidemark/internal/remoting"
	"github.com/tidemarkmq/tidemark/test/harness"
)

// ownValue matches the metrics whose values depend on the clock, or on how a broker is built.
var ownValue = regexp.MustCompile(`latency|throughput|storage|_number|size_sum`)

// bound matches the label of a bucket. Apache writes 1 as 1.0.
var bound = regexp.MustCompile(`,le="(.*?)"`)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// TestSameAsApache gives both brokers the same traffic. Each series that Tidemark then
// shows under a rocketmq_ name must be one of Apache's, with the same type and count.
func TestSameAsApache(t *testing.T) {
	exporter, err := harness.FreeAddress()
	must(t, err)
	host, port, _ := net.SplitHostPort(exporter)
	apache, err := harness.StartApache(harness.ApacheOptions{Dir: t.TempDir(), JVM: []string{"-XX:TieredStopAtLevel=1"}, Conf: []string{
		"metricsExporterType=PROM", "metricsPromExporterHost=" + host, "metricsPromExporterPort=" + port, "mappedFileSizeCommitLog=16777216",
	}})
	must(t, err)
	defer apache.Kill()
	binary, err := harness.Build(t.TempDir())
	must(t, err)
	tidemark, err := harness.Start(harness.Options{Binary: binary, Dir: t.TempDir()})
	must(t, err)
	defer tidemark.Kill()

	work(t, apache.Address)
	work(t, tidemark.Address)
	ours := scrape(t, tidemark.Admin)
	if len(ours) < 17 {
		t.Fatalf("only %d series: %v", len(ours), ours)
	}
	eventually.NoError(t, "the same metrics", func() error {
		theirs := scrape(t, exporter)
		var wrong []string
		for series, value := range ours {
			if want, ok := theirs[series]; !ok {
				wrong = append(wrong, "Apache has no "+series)
			} else if want != value && !ownValue.MatchString(series) {
				wrong = append(wrong, fmt.Sprintf("%s is %v, and Apache's is %v", series, value, want))
			}
		}
		if len(wrong) == 0 {
			return nil
		}
		return fmt.Errorf("%s\n\nApache has:\n%s", strings.Join(wrong, "\n"), strings.Join(slices.Sorted(maps.Keys(theirs)), "\n"))
	})
}

// work sends 10 messages. A group pulls 7, commits 3, and makes one a dead letter.
func work(t *testing.T, address string) {
	ctx, queue, group := t.Context(), remoting.MessageQueue{Topic: "orders", BrokerName: "broker-a"}, remoting.String("consumerGroup", "billing")
	conn, err := client.Dial(ctx, address, client.Options{Version: 409})
	must(t, err)
	t.Cleanup(conn.Close)
	for range 10 {
		fields := client.SendFields(queue, time.Now(), nil)
		_, err := conn.Do(ctx, remoting.SendMessageV2, []byte("body"), fields[:]...)
		must(t, err)
	}
	eventually.True(t, "the index", func() bool { // Apache indexes after it answers
		end, err := conn.Offset(ctx, remoting.GetMaxOffset, queue.Topic, 0)
		must(t, err)
		return end >= 10
	})
	must(t, conn.DoJSON(ctx, remoting.Heartbeat, remoting.HeartbeatData{
		ClientID: "one", Producers: []remoting.ProducerData{{Group: "shop"}},
		Consumers: []remoting.ConsumerData{{
			Group: "billing", From: remoting.FromFirst, Type: remoting.PushConsumer, Model: remoting.Clustering,
			Subscriptions: []remoting.Subscription{{Topic: queue.Topic, Expression: "*"}},
		}},
	}, nil))
	_, err = conn.Offset(ctx, remoting.QueryConsumerOffset, queue.Topic, 0, group)
	must(t, err)
	pulled, err := conn.Pull(ctx, client.Pull{Group: "billing", Queue: queue, Max: 7, Hold: time.Second, Filter: "*"})
	if err != nil || len(pulled.Messages) != 7 {
		t.Fatalf("pulled %d: %v", len(pulled.Messages), err)
	}
	_, err = conn.Do(ctx, remoting.UpdateConsumerOffset, nil, group,
		remoting.String("topic", queue.Topic), remoting.Int("queueId", 0), remoting.Int("commitOffset", 3))
	must(t, err)
	_, err = conn.Do(ctx, remoting.SendBack, nil, remoting.String("group", "billing"), remoting.String("originTopic", queue.Topic),
		remoting.Int("offset", pulled.Messages[0].Handle), remoting.Int("delayLevel", -1))
	must(t, err)
}

// scrape gives the values of the rocketmq_ series, keyed by type, name and labels.
func scrape(t *testing.T, address string) map[string]float64 {
	response, err := http.Get("http://" + address + "/metrics")
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	values, kind := map[string]float64{}, ""
	for line := range strings.Lines(strings.ReplaceAll(string(body), `,otel_scope_name="broker-meter"`, "")) {
		switch words := strings.Fields(line); {
		case strings.HasPrefix(line, "# TYPE"):
			kind = words[3]
		case strings.HasPrefix(line, "rocketmq_"):
			series := bound.ReplaceAllStringFunc(words[0], func(label string) string {
				value, err := strconv.ParseFloat(bound.FindStringSubmatch(label)[1], 64)
				must(t, err)
				return fmt.Sprint(",le=", value)
			})
			values[kind+" "+series], err = strconv.ParseFloat(words[len(words)-1], 64)
			must(t, err)
		}
	}
	return values
}
