package demo

import (
	"fmt"
	"io"
	"strings"
)

const (
	// rowForm fits 80 columns, since a row that wraps cannot be redrawn.
	rowForm = "%-37s %7s %8s %8s  %-14s"
	// perMark is how many messages of the backlog one mark of its bar stands for.
	perMark, maxMarks = 400, 14
)

// screen is a table with a row for each step. On a terminal the last row is live.
type screen struct {
	out      io.Writer
	terminal bool
	row      string
	err      error
}

func (s *screen) begin(text string) {
	_, s.err = fmt.Fprintln(s.out, text+strings.TrimRight(fmt.Sprintf(rowForm, "", "SENT", "ARRIVED", "BACKLOG", ""), " "))
}

// update fails once nobody reads.
func (s *screen) update(title string, sent, backlog, arrived int) error {
	bar := strings.Repeat("#", min(maxMarks, (backlog+perMark-1)/perMark))
	if s.row = fmt.Sprintf(rowForm, title, comma(sent), comma(arrived), comma(backlog), bar); s.terminal {
		_, s.err = io.WriteString(s.out, "\r"+s.row)
	}
	return s.err
}

func (s *screen) endRow() {
	switch {
	case s.row == "":
	case s.terminal:
		_, s.err = fmt.Fprintln(s.out)
	default:
		_, s.err = fmt.Fprintln(s.out, strings.TrimRight(s.row, " "))
	}
	s.row = ""
}
