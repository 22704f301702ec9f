package main

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
)

// printTable writes a Markdown table that is also easy to read as it is.
// The first row is its head, and all columns but the first are set to the right.
func printTable(out io.Writer, rows [][]string) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell), 1)
		}
	}
	fmt.Fprintln(out)
	for n, row := range rows {
		fmt.Fprintf(out, "| %-*s |", widths[0], row[0])
		for i, cell := range row[1:] {
			fmt.Fprintf(out, " %*s |", widths[i+1], cell)
		}
		if n == 0 {
			fmt.Fprintf(out, "\n|%s|", strings.Repeat("-", widths[0]+2))
			for _, width := range widths[1:] {
				fmt.Fprintf(out, "%s:|", strings.Repeat("-", width+1))
			}
		}
		fmt.Fprintln(out)
	}
}
