package main

import (
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"strconv"
	"text/tabwriter"

	"github.com/tidemarkmq/tidemark/test/harness"
)

type key struct{ peer, mode, client, row string }

type samples map[key][]float64

func (s samples) add(at key, r row, value float64) {
	at.row = r.name
	s[at] = append(s[at], value)
}

// figure sums up one server's rounds of one row.
type figure struct {
	Median  float64   `json:"median"`
	Min     float64   `json:"min"`
	Max     float64   `json:"max"`
	Samples []float64 `json:"samples"`
}

func figureOf(values []float64) *figure {
	n := len(values)
	if n == 0 {
		return nil
	}
	sorted := slices.Sorted(slices.Values(values))
	return &figure{Median: (sorted[(n-1)/2] + sorted[n/2]) / 2, Min: sorted[0], Max: sorted[n-1], Samples: values}
}

// line is one row in one mode. Whatever was not measured is absent.
type line struct {
	Mode     string  `json:"mode"`
	Client   string  `json:"client"`
	Row      string  `json:"row"`
	Title    string  `json:"title"`
	Unit     string  `json:"unit"`
	Apache   *figure `json:"apache,omitempty"`
	Tidemark *figure `json:"tidemark,omitempty"`
	Limit    *figure `json:"limit,omitempty"`
	Ratio    float64 `json:"ratio,omitempty"`    // Tidemark's median over Apache's
	OfLimit  float64 `json:"of_limit,omitempty"` // Tidemark's median over the limit's
	Target   string  `json:"target,omitempty"`   // the Java client's lines have none
	Met      *bool   `json:"met,omitempty"`
}

type report struct {
	Apache string `json:"apache_version"`
	Cores  int    `json:"cores"`
	Lines  []line `json:"lines"`
}

func (s samples) report(modes []string) report {
	all := report{Apache: harness.ApacheVersion, Cores: runtime.NumCPU()}
	for _, mode := range modes {
		for _, client := range []string{rawClient, javaClient, grpcClient} {
			for _, r := range allRows() {
				of := func(peer string) *figure { return figureOf(s[key{peer, mode, client, r.name}]) }
				l := line{Mode: mode, Client: client, Row: r.name, Title: r.title, Unit: r.unit, Apache: of(apache), Tidemark: of(tidemark), Limit: of(limit)}
				if l.Apache != nil || l.Tidemark != nil || l.Limit != nil {
					l.judge(r)
					all.Lines = append(all.Lines, l)
				}
			}
		}
	}
	return all
}

func (l *line) judge(r row) {
	if l.Tidemark != nil && l.Limit != nil {
		l.OfLimit = l.Tidemark.Median / l.Limit.Median
	}
	if l.Tidemark == nil || l.Apache == nil {
		return
	}
	l.Ratio = l.Tidemark.Median / l.Apache.Median
	switch {
	case l.Client == javaClient || r.target == 0:
	case r.lowerIsBetter:
		l.Target, l.Met = "at most "+format(r.target), new(l.Ratio <= r.target)
	default:
		l.Target, l.Met = "at least "+format(r.target), new(l.Ratio >= r.target)
	}
}

func (r report) missed() (n int) {
	for _, l := range r.Lines {
		if l.Met != nil && !*l.Met {
			n++
		}
	}
	return n
}

func (r report) print(out io.Writer) {
	if len(r.Lines) == 0 {
		return
	}
	fmt.Fprintf(out, "\nApache RocketMQ %s and Tidemark on %d cores, shared with the client. Medians; ± is half the range.\n", r.Apache, r.Cores)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	var last line
	for _, l := range r.Lines {
		if l.Mode != last.Mode || l.Client != last.Client {
			client := map[string]string{rawClient: "load generator", javaClient: "stock Java client", grpcClient: "gRPC with TLS"}[l.Client]
			fmt.Fprintf(table, "\nfsync = %s, %s\tApache\tTidemark\tRatio\tTarget\t\tLimit\tOf limit\n", l.Mode, client)
		}
		verdict := ""
		if l.Met != nil {
			verdict = map[bool]string{true: "pass", false: "FAIL"}[*l.Met]
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", l.Title, l.Apache.text(l.Unit), l.Tidemark.text(l.Unit),
			format(l.Ratio), l.Target, verdict, l.Limit.text(l.Unit), format(l.OfLimit))
		last = l
	}
	table.Flush()
}

func (f *figure) text(unit string) string {
	if f == nil {
		return "-"
	}
	text := format(f.Median) + " " + unit
	if len(f.Samples) > 1 {
		text += fmt.Sprintf(" ±%.0f%%", 50*(f.Max-f.Min)/f.Median)
	}
	return text
}

// format keeps three significant digits, which is already more than rounds agree on.
func format(v float64) string {
	if v <= 0 {
		return "-"
	}
	v, _ = strconv.ParseFloat(strconv.FormatFloat(v, 'e', 2, 64), 64) // it has just been written
	text := strconv.FormatFloat(v, 'f', max(0, 2-int(math.Floor(math.Log10(v)+1e-9))), 64)
	for at := len(text) - 3; v >= 100 && at > 0; at -= 3 {
		text = text[:at] + "," + text[at:]
	}
	return text
}
