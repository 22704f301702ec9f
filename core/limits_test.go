package core_test

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"
)

var (
	limitTable  = regexp.MustCompile(`(?m)^\| (?:What \| Limit|Share).+\n.+\n((?:\|.+\n)+)`)
	limitRow    = regexp.MustCompile(`(?m)^\| (.+?) \|`)
	limitMarker = regexp.MustCompile(`(?m)^// Limit: (.+)$`)
	testComment = regexp.MustCompile(`(?m)(?:^//.*\n)+func Test`)
	link        = regexp.MustCompile(`\[(.+?)\]\(.+?\)`)
)

// A test that reaches a row of docs/limits.md has a line in its comment: "Limit:", and the row's first cell without its links.
func TestEachLimitIsReachedByATest(t *testing.T) {
	root := os.DirFS("..")
	page, err := fs.ReadFile(root, "docs/limits.md")
	if err != nil {
		t.Fatal(err)
	}
	reached := map[string]bool{}
	for _, table := range limitTable.FindAllStringSubmatch(string(page), -1) {
		for _, row := range limitRow.FindAllStringSubmatch(table[1], -1) {
			name := link.ReplaceAllString(row[1], "$1")
			if _, twice := reached[name]; twice {
				t.Errorf("two rows are called %q", name)
			}
			reached[name] = false
		}
	}
	if err := fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != "." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		} else if err != nil || !strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(root, path)
		for _, comment := range testComment.FindAllString(string(source), -1) {
			for _, marker := range limitMarker.FindAllStringSubmatch(comment, -1) {
				if _, known := reached[marker[1]]; !known {
					t.Errorf("%s: docs/limits.md has no row %q", path, marker[1])
				}
				reached[marker[1]] = true
			}
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	for name, ok := range reached {
		if !ok {
			t.Errorf("no test has the comment: // Limit: %s", name)
		}
	}
}
