package config

import (
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestShippedFileHoldsTheDefaults(t *testing.T) {
	got, err := Load("../../" + FileName)
	if err != nil {
		t.Fatal(err)
	}
	want, err := Parse("", "../..")
	if err != nil {
		t.Fatal(err)
	}
	if want.File, want.tree = got.File, got.tree; !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}

	examples := regexp.MustCompile(`(?m)^# (\[|\w+ = )`).ReplaceAllString(readFile(t, got.File), "$1")
	if c := mustParse(t, examples); c.Policy.For("report-1") != "last-hour" || c.Tracing.File == "" {
		t.Errorf("the examples, switched on, gave %+v", c)
	}
}

func TestManualListsEveryKeyWithItsDefaultAndRange(t *testing.T) {
	manual := readFile(t, "../../docs/configuration.md")
	row := regexp.MustCompile("(?m)^\\| `([a-z0-9_.]+)` \\|([^|]*)\\|([^|]*)\\|")
	code := regexp.MustCompile("`([^`]+)`")
	for heading, fresh := range map[string]func() (any, keys){
		"Keys":          func() (any, keys) { c := Default(); return c, c.keys() },
		"Replication":   func() (any, keys) { r := defaultReplication(); return r, r.keys(".") },
		"Rules":         func() (any, keys) { r := &Rule{}; return r, r.keys() },
		"Storage rules": func() (any, keys) { r := &StorageRule{}; return r, r.keys() },
		"Users":         func() (any, keys) { u := &User{}; return u, u.keys(".") },
		"Tokens":        func() (any, keys) { n := &NamedToken{}; return n, n.keys(".") },
		"Plugins":       func() (any, keys) { p := DefaultPlugin(); return &p, p.keys(".") },
	} {
		_, section, _ := strings.Cut(manual, "\n## "+heading+"\n")
		section, _, _ = strings.Cut(section, "\n## ")
		defaults, all := fresh()
		var listed []string
		for _, m := range row.FindAllStringSubmatch(section, -1) {
			key, byDefault, valid := m[1], code.FindStringSubmatch(m[2]), code.FindAllStringSubmatch(m[3], -1)
			if listed = append(listed, key); all[key] == nil {
				continue
			}
			set := func(text string) (any, error) {
				var v struct{ V any }
				if _, err := toml.Decode("v = "+text, &v); err != nil {
					v.V = text
				}
				target, k := fresh()
				return target, k[key](v.V)
			}
			if byDefault != nil {
				if got, err := set(byDefault[1]); err != nil || !reflect.DeepEqual(got, defaults) {
					t.Errorf("%s: %s is not the default (%v)", key, byDefault[1], err)
				}
			}
			for _, v := range valid {
				if _, err := set(v[1]); err != nil {
					t.Errorf("%s: %s is refused: %v", key, v[1], err)
				}
			}
			if strings.Contains(m[3], " to ") {
				want := "give " + strings.Trim(valid[0][1], `"`) + " to " + strings.Trim(valid[1][1], `"`)
				zero := regexp.MustCompile(`\d+`).ReplaceAllString(valid[0][1], "0")
				if _, err := set(zero); err == nil || !strings.HasSuffix(err.Error(), want) {
					t.Errorf("%s: the manual says %q, and the code %v", key, want, err)
				}
			}
		}
		if slices.Sort(listed); !slices.Equal(listed, slices.Sorted(maps.Keys(all))) {
			t.Errorf("%s: the manual lists\n%v\nand the code\n%v", heading, listed, slices.Sorted(maps.Keys(all)))
		}
	}
}

func TestManualExamples(t *testing.T) {
	blocks := regexp.MustCompile("(?s)```toml\n(.*?)```\n(?:\n```text\n(.*?)\n```)?").FindAllStringSubmatch(readFile(t, "../../docs/configuration.md"), -1)
	if len(blocks) == 0 {
		t.Fatal("found no examples")
	}
	for _, b := range blocks {
		got := ""
		if _, err := Parse(b[1], "."); err != nil {
			got = err.Error()
		}
		if got != b[2] {
			t.Errorf("%s\ngave the error %q, want %q", b[1], got, b[2])
		}
	}
}
