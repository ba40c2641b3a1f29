//go:build linux

package bench

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
)

// panel has lines of one value a second, on a scale from zero to top.
type panel struct {
	title string
	top   float64
	lines []line
}

type line struct {
	name, colour string
	values       []float64
}

// plot draws panels one below another, as SVG.
func plot(panels []panel) string {
	const left, width, height, gap = 70.0, 560.0, 110.0, 45.0
	var svg strings.Builder
	text := func(x, y float64, anchor, colour, words string) {
		fmt.Fprintf(&svg, "<text x=\"%.0f\" y=\"%.0f\" text-anchor=%q fill=%q>%s</text>\n", x, y, anchor, colour, words)
	}
	bottom := float64(len(panels)) * (height + gap)
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="720" height="%.0f" font-family="sans-serif" font-size="12">`+"\n", bottom+25)
	svg.WriteString(`<rect width="100%" height="100%" fill="white"/>` + "\n")
	seconds := len(panels[0].lines[0].values)
	x := func(second int) float64 { return left + width*float64(second)/float64(seconds) }
	for i, p := range panels {
		base := float64(i+1)*(height+gap) - 10
		y := func(value float64) float64 { return base - height*value/p.top }
		text(left, base-height-10, "start", "black", p.title)
		for _, value := range []float64{0, p.top / 2, p.top} {
			fmt.Fprintf(&svg, `<path d="M%.0f %.0fh%.0f" stroke="#ddd"/>`+"\n", left, y(value), width)
			text(left-8, y(value)+4, "end", "#555", humanize.Comma(int64(value)))
		}
		for j, l := range p.lines {
			var points []string
			for second, value := range l.values {
				points = append(points, fmt.Sprintf("%.0f,%.1f", x(second+1), y(value)))
			}
			fmt.Fprintf(&svg, "<polyline points=%q fill=\"none\" stroke=%q stroke-width=\"2\"/>\n", strings.Join(points, " "), l.colour)
			text(left+width+10, base-height+20+16*float64(j), "start", l.colour, l.name)
		}
	}
	for second := 0; second <= seconds; second += 10 {
		text(x(second), bottom+10, "middle", "#555", fmt.Sprint(second, " s"))
	}
	return svg.String() + "</svg>\n"
}
