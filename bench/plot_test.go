//go:build linux

package bench

import (
	"fmt"
	"math"
	"slices"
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
	var svg drawing
	bottom := float64(len(panels)) * (height + gap)
	seconds := len(panels[0].lines[0].values)
	x := func(second int) float64 { return left + width*float64(second)/float64(seconds) }
	for i, p := range panels {
		base := float64(i+1)*(height+gap) - 10
		y := func(value float64) float64 { return base - height*value/p.top }
		svg.text(left, base-height-10, "start", "black", p.title)
		for _, value := range []float64{0, p.top / 2, p.top} {
			fmt.Fprintf(&svg, `<path d="M%.0f %.0fh%.0f" stroke="#ddd"/>`+"\n", left, y(value), width)
			svg.text(left-8, y(value)+4, "end", "#555", humanize.Comma(int64(value)))
		}
		for j, l := range p.lines {
			var points []string
			for second, value := range l.values {
				points = append(points, fmt.Sprintf("%.0f,%.1f", x(second+1), y(value)))
			}
			fmt.Fprintf(&svg, "<polyline points=%q fill=\"none\" stroke=%q stroke-width=\"2\"/>\n", strings.Join(points, " "), l.colour)
			svg.text(left+width+10, base-height+20+16*float64(j), "start", l.colour, l.name)
		}
	}
	for second := 0; second <= seconds; second += 10 {
		svg.text(x(second), bottom+10, "middle", "#555", fmt.Sprint(second, " s"))
	}
	return svg.finish(bottom + 25)
}

// group is bars that are compared with its first.
type group struct {
	title string
	bars  []bar
}

type bar struct {
	name  string
	value float64
}

// barChart draws all bars on one scale, as SVG. Ferry's stand out.
func barChart(title string, groups []group) string {
	const left, width, row = 170.0, 430.0, 19.0
	var svg drawing
	top, y := 0.0, 24.0
	for _, g := range groups {
		top = max(top, slices.Max(column(g.bars, func(b bar) float64 { return b.value })))
	}
	svg.text(16, y, "start", "#555", title)
	for _, g := range groups {
		y += 1.6 * row
		svg.text(16, y, "start", "black", `<tspan font-weight="bold">`+g.title+"</tspan>")
		for i, b := range g.bars {
			y += row
			colour, label := "#8a8f98", humanize.Comma(int64(math.Round(b.value/100)*100))
			if strings.HasPrefix(b.name, "Ferry") {
				colour = "#1f6feb"
			}
			if i > 0 {
				label += fmt.Sprintf(" (%.2f)", b.value/g.bars[0].value)
			}
			svg.text(left-8, y, "end", "#555", b.name)
			fmt.Fprintf(&svg, `<rect x="%.0f" y="%.0f" width="%.0f" height="14" fill=%q/>`+"\n", left, y-11, width*b.value/top, colour)
			svg.text(left+width*b.value/top+6, y, "start", "black", label)
		}
	}
	return svg.finish(y + row)
}

// drawing is the content of an SVG file.
type drawing struct{ strings.Builder }

func (d *drawing) text(x, y float64, anchor, colour, words string) {
	fmt.Fprintf(d, "<text x=\"%.0f\" y=\"%.0f\" text-anchor=%q fill=%q>%s</text>\n", x, y, anchor, colour, words)
}

func (d *drawing) finish(height float64) string {
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="720" height="%.0f" font-family="sans-serif" font-size="12">
<rect width="100%%" height="100%%" fill="white"/>
%s</svg>
`, height, d)
}
