package main

import (
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"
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
	Mode     string             `json:"mode"`
	Client   string             `json:"client"`
	Row      string             `json:"row"`
	Title    string             `json:"title"`
	Unit     string             `json:"unit"`
	Figures  map[string]*figure `json:"figures"`            // by peer
	Verdicts []verdict          `json:"verdicts,omitempty"` // the Java client's lines have none
}

type verdict struct {
	Against string  `json:"against"`
	Ratio   float64 `json:"ratio"`
	Goal    float64 `json:"goal"`
	Met     bool    `json:"met"`
}

type report struct {
	Peers map[string]string `json:"peers"`
	Cores int               `json:"cores"`
	Modes []string          `json:"modes"`
	Lines []line            `json:"lines"`
}

func (s samples) report(modes []string) report {
	all := report{Peers: map[string]string{}, Cores: runtime.NumCPU(), Modes: modes}
	for _, client := range []string{rawClient, javaClient, grpcClient} {
		for _, mode := range modes {
			for _, r := range allRows() {
				l := line{Mode: mode, Client: client, Row: r.name, Title: r.title, Unit: r.unit, Figures: map[string]*figure{}}
				for _, peer := range allPeers {
					if f := figureOf(s[key{peer, mode, client, r.name}]); f != nil {
						l.Figures[peer], all.Peers[peer] = f, fullNames[peer]
					}
				}
				if len(l.Figures) > 0 {
					l.judge(r)
					all.Lines = append(all.Lines, l)
				}
			}
		}
	}
	return all
}

// ratio is Tidemark's median over a peer's, or 0 without both.
func (l *line) ratio(peer string) float64 {
	if l.Figures[tidemark] == nil || l.Figures[peer] == nil {
		return 0
	}
	return l.Figures[tidemark].Median / l.Figures[peer].Median
}

func (l *line) judge(r row) {
	for _, g := range goals[r.name] {
		if ratio, bound := l.ratio(g.peer), g.in(l.Mode); ratio > 0 && l.Client != javaClient {
			l.Verdicts = append(l.Verdicts, verdict{g.peer, ratio, bound, ratio == bound || ratio < bound == r.lowerIsBetter})
		}
	}
}

func (l *line) verdict(peer string) *verdict {
	if i := slices.IndexFunc(l.Verdicts, func(v verdict) bool { return v.Against == peer }); i >= 0 {
		return &l.Verdicts[i]
	}
	return nil
}

func (r report) missed() (n int) {
	for _, l := range r.Lines {
		for _, v := range l.Verdicts {
			if !v.Met {
				n++
			}
		}
	}
	return n
}

// print writes Markdown: a table for each client and mode, and one of the goals.
func (r report) print(out io.Writer) {
	if len(r.Lines) == 0 {
		return
	}
	fmt.Fprintf(out, "\nMedians, on %d cores that are shared with the client; ± is half the range. In brackets is Tidemark ÷ that peer.\n", r.Cores)
	for rest := r.Lines; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].Mode == rest[0].Mode && rest[n].Client == rest[0].Client {
			n++
		}
		printTable(out, figureTable(rest[:n]))
		rest = rest[n:]
	}
	if table := r.goalTable(); len(table) > 1 {
		printTable(out, table)
	}
}

func figureTable(lines []line) [][]string {
	client := map[string]string{javaClient: ", stock Java client", grpcClient: ", gRPC with TLS"}[lines[0].Client]
	table := [][]string{{fmt.Sprintf("`fsync = %q`%s", lines[0].Mode, client)}}
	for _, l := range lines {
		table = append(table, []string{l.Title})
	}
	for _, peer := range allPeers {
		if !slices.ContainsFunc(lines, func(l line) bool { return l.Figures[peer] != nil }) {
			continue
		}
		table[0] = append(table[0], fullNames[peer])
		for i, l := range lines {
			cell := l.Figures[peer].text(l.Unit)
			if peer != tidemark && l.ratio(peer) > 0 {
				cell += " (" + format(l.ratio(peer)) + ")"
			}
			table[i+1] = append(table[i+1], cell)
		}
	}
	return table
}

// goalTable has the goals that were measured in any mode.
func (r report) goalTable() [][]string {
	table := [][]string{{"Goal", "Tidemark ÷"}}
	for _, mode := range r.Modes {
		table[0] = append(table[0], fmt.Sprintf("`%q`", mode))
	}
	for _, peer := range rivals {
		for _, row := range allRows() {
			cells, measured := append([]string{row.title, fullNames[peer]}, slices.Repeat([]string{"not measured"}, len(r.Modes))...), false
			for _, l := range r.Lines {
				if v := l.verdict(peer); v != nil && l.Row == row.name {
					cells[2+slices.Index(r.Modes, l.Mode)], measured = v.text(row.lowerIsBetter), true
				}
			}
			if measured {
				table = append(table, cells)
			}
		}
	}
	return table
}

func (v verdict) text(lowerIsBetter bool) string {
	bound := map[bool]string{true: "≤", false: "≥"}[lowerIsBetter]
	return fmt.Sprintf("%s, goal %s %.2g: %s", format(v.Ratio), bound, v.Goal, map[bool]string{true: "met", false: "**missed**"}[v.Met])
}

func (f *figure) text(unit string) string {
	if f == nil {
		return ""
	}
	text := strings.Replace(format(f.Median)+" "+unit, " /", "/", 1)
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
