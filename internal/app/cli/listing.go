package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/internal/control/api"
)

// listing is a list that the API gives a page at a time.
type listing struct {
	path   api.Path
	params api.Params
	limit  int
	// field is the JSON key that has the items.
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

func (l *listing) print(r remote) error {
	switch {
	case l.limit < 1:
		return usagef("--limit must be 1 or more")
	case isOn(r.cmd, "json"):
		return l.printJSON(r)
	}
	return l.printTable(r)
}

// each visits the items, and holds one page at a time. next is nil if no items are left.
func (l *listing) each(r remote, visit func(json.RawMessage)) (next *string, err error) {
	type page struct {
		api.Browsed
		DeadLetters []json.RawMessage `json:"dead_letters"`
	}
	next = new(l.params["after"])
	for left := l.limit; left > 0 && next != nil; {
		l.params["after"], l.params["limit"] = *next, strconv.Itoa(min(left, api.MaxPage))
		p, err := api.Get[page](r.cmd.Context(), r.Client, l.path, l.params)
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
func (l *listing) printJSON(r remote) error {
	out, separator := bufio.NewWriter(r.cmd.OutOrStdout()), "\n"
	fmt.Fprintf(out, "{%q: [", l.field)
	next, err := l.each(r, func(item json.RawMessage) {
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

func (l *listing) printTable(r remote) error {
	t, count := newTable(r.cmd.OutOrStdout()), 0
	next, err := l.each(r, func(item json.RawMessage) {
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
		fmt.Fprintf(r.cmd.ErrOrStderr(), "there are more: add --after %s\n", safe(*next))
	}
	return err
}

func browseCommand(at func(string) api.Path) *cobra.Command {
	l := listing{field: "messages", heading: []string{"SENT", "STATE", "DELIVERIES", "MESSAGE"}, cells: messageCells, none: "no messages"}
	cmd := asking("browse NAME", "List messages in the order in which they will go, and leave them there", func(r remote, args []string) (err error) {
		l.path = at(args[0]) + "/messages"
		if l.params, err = flagParams(r.cmd, "selector", "subscription", "after"); err != nil {
			return err
		}
		return l.print(r)
	})
	l.flags(cmd, "go on from the `position` that an earlier browse gave")
	return cmd
}

func messageCells(asJSON json.RawMessage) []string {
	var m struct {
		Timestamp  time.Time `json:"timestamp"`
		Delay      string    `json:"delay"`
		InFlight   bool      `json:"in_flight"`
		Deliveries int       `json:"delivery_count"`
	}
	_ = json.Unmarshal(asJSON, &m) // what cannot be read shows as empty
	sent, state := "-", "ready"
	if !m.Timestamp.IsZero() {
		sent = m.Timestamp.Local().Format(time.DateTime)
	}
	if m.InFlight {
		state = "in flight"
	} else if m.Delay != "" {
		state = "delayed"
	}
	return []string{sent, state, under("DELIVERIES", m.Deliveries), glimpse(asJSON)}
}

// glimpse is enough of a message to know it by.
func glimpse(asJSON json.RawMessage) string {
	var m struct {
		ID     string `json:"id"`
		Body   string `json:"body"`
		Base64 string `json:"body_base64"`
	}
	_ = json.Unmarshal(asJSON, &m) // what cannot be read shows as empty
	text := fmt.Sprintf("%.40q", m.Body)
	switch {
	case m.Base64 != "":
		text = "(binary)"
	case len(fmt.Sprintf("%.40s", m.Body)) < len(m.Body):
		text += "..."
	}
	if m.ID != "" {
		text += fmt.Sprintf(" id %.60s", m.ID)
	}
	return text
}
