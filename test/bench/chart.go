package main

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"slices"
)

var colours = map[string]string{apache: "#0b7580", natsPeer: "#e69f00", kafka: "#7b5ea7", limit: "#999"}

// chart draws how many times better than each peer Tidemark did, with a panel for each mode.
func (r report) chart() []byte {
	const left, panel, gap, top, bar = 270, 320, 24, 74, 12
	const lowest, highest = 1.0 / 8, 256 // the ends of a logarithmic axis
	x := func(mode string, times float64) float64 {
		share := math.Log(min(max(times, lowest), highest)/lowest) / math.Log(highest/lowest)
		return float64(left+slices.Index(r.Modes, mode)*(panel+gap)) + panel*share
	}
	var grid, bars bytes.Buffer
	y := top
	for _, row := range allRows() {
		first := y
		for _, peer := range rivals {
			step := 0
			for _, l := range r.Lines {
				ours, theirs := l.Figures[tidemark], l.Figures[peer]
				if l.Row != row.name || l.Client == javaClient || ours == nil || theirs == nil {
					continue
				}
				step = bar
				better := func(ratio float64) float64 {
					if row.lowerIsBetter {
						return 1 / ratio
					}
					return ratio
				}
				at := func(ratio float64) float64 { return x(l.Mode, better(ratio)) }
				ratio, low, high := l.ratio(peer), at(ours.Min/theirs.Max), at(ours.Max/theirs.Min)
				fmt.Fprintf(&bars, `<rect x="%.0f" y="%d" width="%.0f" height="%d" fill="%s"/>`, min(at(1), at(ratio)), y, max(math.Abs(at(ratio)-at(1)), 1), bar-2, colours[peer])
				fmt.Fprintf(&bars, `<path d="M%.0f %dH%.0f" stroke="#444"/>`, low, y+bar/2-1, high)
				end, label := max(at(1), low, high), format(better(ratio))
				if v := l.verdict(peer); v != nil {
					fmt.Fprintf(&bars, `<path d="M%.0f %dv%d" stroke="#000" stroke-width="2"/>`, at(v.Goal), y-1, bar)
					if end = max(end, at(v.Goal)); !v.Met {
						label += ` <tspan fill="#c00">missed</tspan>`
					}
				}
				fmt.Fprintf(&bars, `<text x="%.0f" y="%d" font-size="10">%s</text>`+"\n", end+4, y+bar-3, label)
			}
			y += step
		}
		if y > first {
			fmt.Fprintf(&bars, `<text x="8" y="%d">%s</text>`+"\n", (first+y)/2+4, html.EscapeString(row.title))
			y += bar
		}
	}
	for _, mode := range r.Modes {
		fmt.Fprintf(&grid, `<text x="%.0f" y="%d" font-weight="bold">fsync = "%s"</text>`, x(mode, 1), top-10, mode)
		for _, times := range []float64{0.25, 1, 4, 16, 64} {
			fmt.Fprintf(&grid, `<path d="M%.0[1]f %[2]dV%[3]d" stroke="#ddd"/><text x="%.0[1]f" y="%[4]d" text-anchor="middle" font-size="11">%[5]g×</text>`+"\n", x(mode, times), top-4, y-4, y+8, times)
		}
	}
	for i, peer := range rivals {
		fmt.Fprintf(&grid, `<rect x="%d" y="32" width="12" height="12" fill="%s"/><text x="%d" y="43">%s</text>`+"\n", 8+i*200, colours[peer], 25+i*200, fullNames[peer])
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="8" y="20">How many times better Tidemark is, on a logarithmic scale. A thin line is the spread, and a black mark is a goal.</text>
%s%s</svg>
`, left+max(len(r.Modes), 2)*(panel+gap), y+18, &grid, &bars)
}
