package core_test

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// TestImportsFlowOneWay holds the rules in docs/architecture.md. Tests may import what they like,
// and so may the program that makes their fixture, which nothing can import.
func TestImportsFlowOneWay(t *testing.T) {
	const module = "github.com/tidemarkmq/tidemark/"
	rules := []struct {
		why                string
		from, except, deps string
		direct             bool
	}{
		{why: "core holds no policy", from: `^core`, deps: `^plugins`},
		{why: "a policy and its SDK need nothing of core", from: `^(plugins|pluginapi|examples/policies)`, deps: `^core`},
		{why: "the bundled policies use only what an outsider can", from: `^plugins/policy-`, deps: `^internal`, direct: true},
		{why: "only the store knows Badger", from: `.`, except: `^core/internal/store`, deps: `dgraph-io/badger`, direct: true},
		{why: "domain packages do not know the wire", from: `^core/internal`, except: `^core/internal/(handlers|transport|gateway|node|cluster|access)`, deps: `^internal/(remoting|client)|^core/internal/(handlers|transport)`, direct: true},
		{why: "what the wire and the domain share depends on neither", from: `^internal/(message|decision)$`, deps: `^(core|internal/(remoting|client))`},
		{why: "the rules do no I/O", from: `^core/internal/groups$`, deps: `^(os|net|sync|context|log/slog|core/internal/store)$`, direct: true},
	}
	list := exec.Command("go", "list", "-f", `{{.ImportPath}};{{join .Imports " "}};{{join .Deps " "}}`, "./...")
	list.Dir = ".."
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, rule := range rules {
		from, deps, applied := regexp.MustCompile(rule.from), regexp.MustCompile(rule.deps), false
		for line := range strings.Lines(strings.ReplaceAll(string(out), module, "")) {
			parts := strings.Split(line, ";")
			name, imports := parts[0], parts[2]
			if name == "core/internal/fixture" || !from.MatchString(name) || rule.except != "" && regexp.MustCompile(rule.except).MatchString(name) {
				continue
			}
			if applied = true; rule.direct {
				imports = parts[1]
			}
			for dep := range strings.FieldsSeq(imports) {
				if deps.MatchString(dep) {
					t.Errorf("%s imports %s, but %s", name, dep, rule.why)
				}
			}
		}
		if !applied {
			t.Errorf("no package is left for the rule that %s", rule.why)
		}
	}
}
