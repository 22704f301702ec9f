package monitoring

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemarkmq/tidemark/internal/adminapi"
	"github.com/tidemarkmq/tidemark/internal/decision"
	"github.com/tidemarkmq/tidemark/internal/eventually"
	"github.com/tidemarkmq/tidemark/test/harness"
)

func TestAlertsAndTheDashboard(t *testing.T) {
	s := newScene(t)
	moved := s.dial()
	s.join(moved, "strict-moved", "brief")()
	s.join(moved, "strict-moved", "elsewhere")
	s.keep(50*time.Millisecond, s.send)
	s.checkWhatIsDormantIsQuiet()

	s.consume()
	s.join(s.dial(), "slow", "brief-held")
	s.join(s.dial(), "late", "orders")
	losing := s.dial()
	stop := s.join(losing, "strict-losing", "brief")
	s.awaitAlerts("strict-losing", "GroupIsBehind", "UnreadMessagesExpired", "UnreadMessagesNearExpiry")
	s.awaitAlerts("slow", "GroupIsBehind") // its messages are held, so none is near expiry
	s.checkTheDashboard()

	stop()
	losing.Close()
	s.checkTheCureOfWaiting()
	s.awaitAlerts("strict-losing")
	s.awaitData(`increase(tidemark_group_expired_messages_total{consumer_group="strict-losing"}[3s]) > 0`)
	if ever := harness.Must(s.query(`count_over_time(ALERTS{consumer_group="strict-moved"}[1h])`))(t); len(ever) > 0 {
		t.Errorf("a dormant topic has raised %v", ever)
	}
	for _, r := range harness.Must(s.rules())(t) {
		if r.Health != "ok" {
			t.Errorf("%s is %s: %s", r.Name, r.Health, r.LastError)
		}
	}
}

func (s *scene) awaitData(expr string) (found []labels) {
	s.Helper()
	eventually.NoError(s, expr, func() (err error) {
		if found, err = s.query(expr); err == nil && len(found) == 0 {
			err = errors.New("no data")
		}
		return err
	})
	return found
}

// awaitAlerts waits until a group has just these alerts about lag and expiry.
func (s *scene) awaitAlerts(group string, want ...string) {
	s.Helper()
	eventually.NoError(s, fmt.Sprint(group, " to raise ", want), func() error {
		firing, err := s.query(fmt.Sprintf(`ALERTS{consumer_group=%q, alertname=~"GroupIsBehind|Unread.*"}`, group))
		var got []string
		for _, alert := range firing {
			got = append(got, alert["alertname"])
		}
		if slices.Sort(got); err == nil && !slices.Equal(got, want) {
			err = fmt.Errorf("it raises %v", got)
		}
		return err
	})
}

// checkWhatIsDormantIsQuiet lets the only group lose messages of a topic that it no longer wants.
func (s *scene) checkWhatIsDormantIsQuiet() {
	s.awaitData(`tidemark_decisions_total{kind="expire"} offset 1s and on () tidemark:group_in_use`)
	if len(harness.Must(s.broker.Decisions("strict-moved", decision.Expire))(s)) == 0 {
		s.Error("the group has lost nothing")
	}
	// Those two depend on the machine.
	if ever := harness.Must(s.query(`count_over_time(ALERTS{alertname!~"BrokerDown|DiskNearlyFull"}[1h])`))(s); len(ever) > 0 {
		s.Errorf("a dormant topic has raised %v", ever)
	}
}

// checkTheCureOfWaiting holds the alert's advice to doctor's, which goes topic by topic, and follows it.
func (s *scene) checkTheCureOfWaiting() {
	var advice string
	eventually.True(s, "the alert", func() bool {
		for _, r := range harness.Must(s.rules())(s) {
			if r.Name == "GroupWaitsForAnOperator" && len(r.Alerts) > 0 {
				advice = strings.ReplaceAll(r.Alerts[0].Annotations["description"], "'", "")
			}
		}
		return advice != ""
	})
	var doctor adminapi.Findings
	out, _ := s.command("doctor", "--json") // it fails, as it has findings
	check(s.T, json.Unmarshal(out, &doctor))
	if !slices.ContainsFunc(doctor.Findings, func(f adminapi.Finding) bool {
		return f.Check == "waiting" && strings.EqualFold(strings.Replace(f.Cure, " --topic orders", "", 1), advice)
	}) {
		s.Errorf("the alert says %q, and doctor %s", advice, out)
	}
	_, command, _ := strings.Cut(advice, ": broker ")
	harness.Must(s.command(append(strings.Fields(command), "--execute")...))(s)
	s.awaitData(`absent(ALERTS{alertname="GroupWaitsForAnOperator"})`)
}

// checkTheDashboard runs each query with every value of every variable chosen.
func (s *scene) checkTheDashboard() {
	var dashboard struct {
		Templating struct {
			List []struct{ Name, Type, Query string }
		}
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr, LegendFormat string }
		}
	}
	check(s.T, json.Unmarshal(harness.Must(os.ReadFile("../../examples/grafana/tidemark.json"))(s), &dashboard))
	variables := []string{"$__rate_interval", "1m"}
	run := func(expr string) []labels { return s.awaitData(strings.NewReplacer(variables...).Replace(expr)) }
	for _, v := range dashboard.Templating.List {
		if v.Type == "datasource" {
			continue
		}
		parts := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).FindStringSubmatch(v.Query)
		var values []string
		for _, series := range run(parts[1]) {
			values = append(values, series[parts[2]])
		}
		variables = append(variables, "$"+v.Name, strings.Join(values, "|"))
	}
	s.awaitData(`tidemark_plugin_latency_seconds_count{policy="maxoffset"}`)
	s.join(s.dial(), "newcomer", "orders") // a rate needs a call between two scrapes
	for _, panel := range dashboard.Panels {
		if len(panel.Targets) == 0 && panel.Type != "row" {
			s.Errorf("%s has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			series := run(target.Expr)[0]
			for _, label := range regexp.MustCompile(`{{(\w+)}}`).FindAllStringSubmatch(target.LegendFormat, -1) {
				if series[label[1]] == "" {
					s.Errorf("%s: the legend names %s, and the series has %v", panel.Title, label[1], series)
				}
			}
		}
	}
}
