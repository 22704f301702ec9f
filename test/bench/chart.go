package main

import (
	"bytes"
	"fmt"
	"html"
	"math"
)

// chart draws, for each row that has a target, how many times better than Apache Tidemark did.
func (r report) chart() []byte {
	const width, left, right, step, top = 860, 300, 70, 22, 34
	const lowest, highest = 0.5, 128 // the ends of a logarithmic axis
	x := func(times float64) float64 {
		return left + (width-left-right)*math.Log(min(max(times, lowest), highest)/lowest)/math.Log(highest/lowest)
	}
	rows := map[string]row{}
	for _, r := range allRows() {
		rows[r.name] = r
	}
	var body bytes.Buffer
	y, mode := top, ""
	for _, l := range r.Lines {
		if l.Met == nil {
			continue
		}
		if l.Mode != mode {
			mode, y = l.Mode, y+step+6
			fmt.Fprintf(&body, `<text x="8" y="%d" font-weight="bold">fsync = "%s"</text>`+"\n", y, mode)
		}
		y += step
		times, target := l.Ratio, rows[l.Row].target
		if rows[l.Row].lowerIsBetter {
			times, target = 1/times, 1/target
		}
		colour := map[bool]string{true: "#0b7580", false: "#c2571a"}[*l.Met]
		fmt.Fprintf(&body, `<text x="8" y="%d">%s</text>`, y, html.EscapeString(l.Title))
		fmt.Fprintf(&body, `<rect x="%.0f" y="%d" width="%.0f" height="14" fill="%s"/>`, min(x(1), x(times)), y-12, math.Abs(x(times)-x(1)), colour)
		fmt.Fprintf(&body, `<path d="M%.0f %dv20" stroke="#000" stroke-width="2"/>`, x(target), y-15)
		fmt.Fprintf(&body, `<text x="%.0f" y="%d">%.1f×</text>`+"\n", max(x(times), x(target))+6, y, times)
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="8" y="22">Times better than Apache RocketMQ %s, on a logarithmic scale. A black mark is the target.</text>
%s</svg>
`, width, y+step, r.Apache, &body)
}
