package metrics_test

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidemarkmq/tidemark/core/internal/operator/metrics"
	mt "github.com/tidemarkmq/tidemark/core/internal/testing/messagingtest"
	"github.com/tidemarkmq/tidemark/internal/remoting"
)

func read(t *testing.T, path string) string {
	text, err := os.ReadFile("../../../../" + path)
	mt.Must(t, err)
	return string(text)
}

func captures(pattern, text string) (found []string) {
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, m[1])
	}
	return found
}

func TestTheDocsListEveryMetricWithItsLabels(t *testing.T) {
	r := busy(t)
	r.do(remoting.PopMessage, "consumerGroup=pops topic=orders maxMsgNums=1 invisibleTime=60000 pollTime=60000 initMode=0")
	types, scrape := map[string]string{}, r.scrape()+scrapeFollower(t)+holding(t).scrape()+withQuotas(t).scrape()
	rows := regexp.MustCompile("(?m)^\\| `(\\w+)` \\| (counter|gauge|histogram) \\|([^|]*)\\|").FindAllStringSubmatch(read(t, "docs/metrics.md"), -1)
	for _, row := range rows {
		name := row[1]
		types[name] = row[2]
		if name == "tidemark_group_waiting_queues" || name == "tidemark_member_starved" || name == "tidemark_group_expiring_messages" {
			continue // no bundled policy waits for an operator, starving takes a minute, and here nothing is about to expire
		}
		series := captures("(?m)^"+name+`(?:_count)?\{(.*)\}`, scrape)
		if len(series) == 0 || !strings.Contains(scrape, "# TYPE "+name+" "+row[2]) {
			t.Errorf("the broker has no %s %s", row[2], name)
			continue
		}
		documented := append(captures("`(\\w+)`", row[3]), "cluster", "node_id", "node_type")
		slices.Sort(documented)
		if got := captures(`(\w+)="`, series[0]); !slices.Equal(got, documented) {
			t.Errorf("%s has the labels %v, and the docs say %v", name, got, documented)
		}
	}
	if !maps.Equal(types, metrics.Types()) {
		t.Errorf("the docs list\n%v\nand the broker has\n%v", types, metrics.Types())
	}
}

func TestTheExampleAlertsUseRealMetrics(t *testing.T) {
	names := captures(`((?:rocketmq|tidemark)_\w+)`, read(t, "examples/prometheus/alerts.yml"))
	if len(names) == 0 {
		t.Fatal("the rules name no metric")
	}
	for _, name := range names {
		if metrics.Types()[name] == "" {
			t.Errorf("there is no metric %s", name)
		}
	}
}
