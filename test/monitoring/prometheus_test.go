package monitoring

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidemarkmq/tidemark/test/harness"
)

type prometheus struct{ address string }

// startPrometheus loads the example alerts with their times shortened: no wait, a second of lag, and a few of memory.
func startPrometheus(t *testing.T, target string) prometheus {
	dir, p := t.TempDir(), prometheus{harness.Must(harness.FreeAddress())(t)}
	rules := string(harness.Must(os.ReadFile("../../examples/prometheus/alerts.yml"))(t))
	rules = strings.NewReplacer("10 * 60 * 1000", "1000", "[7d]", "[3s]").Replace(regexp.MustCompile(`for: \d+[sm]`).ReplaceAllString(rules, "for: 0s"))
	config := fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 500ms}
rule_files: [alerts.yml]
scrape_configs: [{job_name: tidemark, static_configs: [{targets: [%q]}]}]`, target)
	check(t, os.WriteFile(filepath.Join(dir, "alerts.yml"), []byte(rules), 0o600))
	check(t, os.WriteFile(filepath.Join(dir, "prometheus.yml"), []byte(config), 0o600))
	cmd := exec.Command(harness.Must(harness.Install("prometheus"))(t), "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address="+p.address)
	cmd.Dir = dir
	program := harness.Must(harness.Spawn(cmd, filepath.Join(dir, "log")))(t)
	t.Cleanup(func() {
		if program.Kill(); t.Failed() {
			t.Log(program.Log())
		}
	})
	return p
}

func get[T any](p prometheus, path string) (T, error) {
	var answer struct {
		Data  T
		Error string
	}
	response, err := http.Get("http://" + p.address + "/api/v1/" + path)
	if err != nil {
		return answer.Data, err
	}
	defer response.Body.Close()
	if err = json.NewDecoder(response.Body).Decode(&answer); err == nil && answer.Error != "" {
		err = fmt.Errorf("%s: %s", path, answer.Error)
	}
	return answer.Data, err
}

type labels = map[string]string

// query gives the labels of the series whose value is a number.
func (p prometheus) query(expr string) (found []labels, err error) {
	data, err := get[struct {
		Result []struct {
			Metric labels
			Value  [2]any
		}
	}](p, "query?query="+url.QueryEscape(expr))
	for _, series := range data.Result {
		if series.Value[1] != "NaN" {
			found = append(found, series.Metric)
		}
	}
	return found, err
}

type rule struct {
	Name, Health, LastError string
	Alerts                  []struct{ Labels, Annotations labels }
}

func (p prometheus) rules() ([]rule, error) {
	data, err := get[struct{ Groups []struct{ Rules []rule } }](p, "rules")
	var all []rule
	for _, group := range data.Groups {
		all = append(all, group.Rules...)
	}
	return all, err
}
