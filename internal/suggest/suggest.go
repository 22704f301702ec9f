// Package suggest finds the name that a person most likely meant.
package suggest

import (
	"fmt"
	"strings"
)

// maxLength bounds the work: no name that we offer is longer.
const maxLength = 256

// Nearest returns the valid name that is closest to typed, and whether it is
// close enough to pass for a slip. Letter case is ignored; the first wins a tie.
func Nearest(typed string, valid []string) (name string, near bool) {
	if len(typed) > maxLength {
		return "", false
	}
	a := []rune(strings.ToLower(typed))
	least := -1
	for _, v := range valid {
		b := []rune(strings.ToLower(v))
		d := distance(a, b)
		allowed := max(1, max(len(a), len(b))/3)
		if min(len(a), len(b)) >= 3 && (strings.Contains(string(a), string(b)) || strings.Contains(string(b), string(a))) {
			d = min(d, allowed)
		}
		ok := d <= allowed
		if least < 0 || ok && !near || ok == near && d < least {
			name, near, least = v, ok, d
		}
	}
	return name, near
}

// Hint ends an error about an unknown name: it offers the nearest valid one,
// or else the first few. It is empty if there are none.
func Hint(typed string, valid []string) string {
	const listed = 12
	if name, near := Nearest(typed, valid); near {
		return fmt.Sprintf("did you mean %q?", name)
	}
	switch {
	case len(valid) == 0:
		return ""
	case len(valid) > listed:
		return fmt.Sprintf("choose from %s and %d more", strings.Join(valid[:listed], ", "), len(valid)-listed)
	}
	return "choose from " + strings.Join(valid, ", ")
}

// distance counts the insertions, deletions, changes and swaps of neighbours
// that turn a into b.
func distance(a, b []rune) int {
	before, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := range a {
		row[0] = i + 1
		for j := range b {
			change := last[j]
			if a[i] != b[j] {
				change++
			}
			row[j+1] = min(change, last[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], before[j-1]+1)
			}
		}
		before, last, row = last, row, before
	}
	return last[len(b)]
}
