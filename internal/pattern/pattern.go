// Package pattern selects groups and topics by name, with the wildcards *, ? and [a-z].
package pattern

import (
	"fmt"
	"path"
	"regexp"
	"strings"
)

const maxLength = 256

var (
	class = regexp.MustCompile(`\[[^\]]*\]`)
	rest  = regexp.MustCompile(`^[A-Za-z0-9%|_*?-]*$`)
)

// Is reports whether s has a wildcard. No name does.
func Is(s string) bool { return strings.ContainsAny(s, "*?[") }

// Check refuses a pattern that is malformed, or that has a character that no name has, as "report.*" does.
// of is "group" or "topic".
func Check(s, of string) error {
	if _, err := path.Match(s, ""); err != nil || len(s) > maxLength || !rest.MatchString(class.ReplaceAllString(s, "")) {
		return fmt.Errorf("%.80q can match no %s; use letters, digits and %%|_-, with *, ? and [a-z] as wildcards", s, of)
	}
	return nil
}

// CheckFilter is Check for what Selects takes.
func CheckFilter(filter, of string) error {
	if Is(filter) {
		return Check(filter, of)
	}
	return nil
}

// Selects reports whether a filter takes a name. The filter is a pattern, a name, or empty for all.
// Only the empty one takes what has no name.
func Selects(filter, name string) bool {
	if !Is(filter) {
		return filter == "" || filter == name
	}
	ok, _ := path.Match(filter, name) // a malformed one takes nothing
	return ok && name != ""
}
