package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/ferry/ferry/internal/engine"
)

// table aligns rows, whose cells may be users' text.
type table struct{ *tabwriter.Writer }

func newTable(w io.Writer) table { return table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)} }

func (t table) row(cells ...string) {
	for i := range cells {
		cells[i] = safe(cells[i])
	}
	fmt.Fprintln(t, strings.Join(cells, "\t"))
}

// under aligns a number with the end of its heading.
func under[N int | int64](heading string, n N) string {
	return fmt.Sprintf("%*s", len(heading), humanize.Comma(int64(n)))
}

// unknown stands in a table for a figure that is not known.
const unknown = "?"

func underOrUnknown(heading string, n int64, isUnknown bool) string {
	if isUnknown {
		return fmt.Sprintf("%*s", len(heading), unknown)
	}
	return under(heading, n)
}

// labelled writes the lines that are not empty, with a label before the first.
func labelled(w io.Writer, label string, lines ...string) {
	for _, line := range lines {
		if line != "" {
			fmt.Fprintf(w, "  %-9s  %s\n", label, safe(line))
			label = ""
		}
	}
}

var gravestFirst = []engine.State{
	engine.InDoubt, engine.Failed, engine.Orphaned, engine.Blocked, engine.Connecting, engine.Standby, engine.Stopped, engine.Forwarding,
}

// section is one table of a screen.
type section struct {
	heading []string
	rows    []row
	advice  []string
}

// row's rank is its state's place in gravestFirst, or that of a state as grave.
type row struct {
	rank  int
	cells []string
}

func (s *section) add(state engine.State, cells ...string) {
	s.rows = append(s.rows, row{slices.Index(gravestFirst, state), cells})
}

// renderSections puts the gravest row first in each, and the gravest section first.
func renderSections(w io.Writer, none string, sections ...section) {
	sections = slices.DeleteFunc(sections, func(s section) bool { return len(s.rows) == 0 })
	if len(sections) == 0 {
		fmt.Fprintln(w, none)
	}
	for _, s := range sections {
		slices.SortStableFunc(s.rows, func(a, b row) int { return a.rank - b.rank })
	}
	slices.SortStableFunc(sections, func(a, b section) int { return a.rows[0].rank - b.rows[0].rank })
	var advice []string
	for i, s := range sections {
		if i > 0 {
			fmt.Fprintln(w)
		}
		t := newTable(w)
		t.row(s.heading...)
		for _, r := range s.rows {
			t.row(r.cells...)
		}
		t.Flush()
		advice = append(advice, s.advice...)
	}
	if advice != nil {
		fmt.Fprintln(w)
	}
	for _, line := range advice {
		fmt.Fprintln(w, safe(line))
	}
}
