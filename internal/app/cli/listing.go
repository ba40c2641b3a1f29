package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/internal/control/api"
)

// listing is a list that the API gives a page at a time.
type listing struct {
	path   api.Path
	params api.Params
	limit  int
	// field has the items in JSON.
	field   string
	heading []string
	cells   func(item json.RawMessage) []string
	// none stands in for an empty table.
	none string
}

func (l *listing) flags(cmd *cobra.Command, afterUsage string) {
	cmd.Flags().IntVar(&l.limit, "limit", 100, "the most to list")
	cmd.Flags().String("after", "", afterUsage)
}

func (l *listing) print(cmd *cobra.Command, r remote) error {
	switch {
	case l.limit < 1:
		return usagef("--limit must be 1 or more")
	case r.asJSON:
		return l.printJSON(cmd, r)
	}
	return l.printTable(cmd, r)
}

// each holds one page at a time. next is nil if no items are left.
func (l *listing) each(ctx context.Context, r remote, visit func(json.RawMessage)) (next *string, err error) {
	type page struct {
		api.Browsed
		DeadLetters []json.RawMessage `json:"dead_letters"`
	}
	next = new(l.params["after"])
	for left := l.limit; left > 0 && next != nil; {
		l.params["after"], l.params["limit"] = *next, strconv.Itoa(min(left, api.MaxPage))
		p, err := api.Get[page](ctx, r.Client, l.path, l.params)
		if err != nil {
			return nil, err
		}
		for _, item := range append(p.Messages, p.DeadLetters...) {
			visit(item)
			left--
		}
		next = p.Next
	}
	return next, nil
}

// printJSON joins the pages into one, without holding them all.
func (l *listing) printJSON(cmd *cobra.Command, r remote) error {
	out, separator := bufio.NewWriter(cmd.OutOrStdout()), "\n"
	fmt.Fprintf(out, "{%q: [", l.field)
	next, err := l.each(cmd.Context(), r, func(item json.RawMessage) {
		fmt.Fprintf(out, "%s  %s", separator, safeJSON(item)) // Flush reports a failure
		separator = ",\n"
	})
	if err != nil {
		return err
	}
	text, _ := encodeJSON(next, "") // text always encodes
	fmt.Fprintf(out, "\n], \"next\": %s}\n", text)
	return out.Flush()
}

func (l *listing) printTable(cmd *cobra.Command, r remote) error {
	t, count := newTable(cmd.OutOrStdout()), 0
	next, err := l.each(cmd.Context(), r, func(item json.RawMessage) {
		if count++; count == 1 {
			t.row(l.heading...)
		}
		t.row(l.cells(item)...)
	})
	if err != nil {
		return err
	}
	if count == 0 {
		t.row(l.none)
	}
	if err = t.Flush(); next != nil {
		fmt.Fprintf(cmd.ErrOrStderr(), "there are more: add --after %s\n", safe(*next))
	}
	return err
}
