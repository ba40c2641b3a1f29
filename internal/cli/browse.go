package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/internal/api"
)

// browsing is one run of a browse command.
type browsing struct {
	client *api.Client
	path   api.Path
	params api.Params
	limit  int
}

func browseCommand(at func(string) api.Path) *cobra.Command {
	var b browsing
	cmd := asking(&cobra.Command{Use: "browse NAME", Short: "List messages in the order in which they will go, and leave them there"},
		func(cmd *cobra.Command, r remote, args []string) (err error) {
			if b.limit < 1 {
				return usagef("--limit must be 1 or more")
			}
			if b.params, err = flagParams(cmd, "selector", "subscription", "after"); err != nil {
				return err
			}
			if b.client, b.path = r.Client, at(args[0])+"/messages"; r.asJSON {
				return b.printJSON(cmd)
			}
			return b.printTable(cmd)
		})
	cmd.Flags().IntVar(&b.limit, "limit", 100, "the most to list")
	cmd.Flags().String("after", "", "go on from the `position` that an earlier browse gave")
	return cmd
}

// each holds one page at a time. next is nil if no messages are left.
func (b browsing) each(ctx context.Context, visit func(json.RawMessage)) (next *string, err error) {
	next = new(b.params["after"])
	for left := b.limit; left > 0 && next != nil; {
		b.params["after"], b.params["limit"] = *next, strconv.Itoa(min(left, api.MaxPage))
		page, err := api.Get[api.Browsed](ctx, b.client, b.path, b.params)
		if err != nil {
			return nil, err
		}
		for _, m := range page.Messages {
			visit(m)
		}
		next, left = page.Next, left-len(page.Messages)
	}
	return next, nil
}

// printJSON joins the pages into one api.Browsed, without holding them all.
func (b browsing) printJSON(cmd *cobra.Command) error {
	out, separator := bufio.NewWriter(cmd.OutOrStdout()), "\n"
	fmt.Fprint(out, `{"messages": [`)
	next, err := b.each(cmd.Context(), func(m json.RawMessage) {
		fmt.Fprintf(out, "%s  %s", separator, safeJSON(m)) // Flush reports a failure
		separator = ",\n"
	})
	if err != nil {
		return err
	}
	text, _ := encodeJSON(next, "") // text always encodes
	fmt.Fprintf(out, "\n], \"next\": %s}\n", text)
	return out.Flush()
}

func (b browsing) printTable(cmd *cobra.Command) error {
	t, count := newTable(cmd.OutOrStdout()), 0
	next, err := b.each(cmd.Context(), func(asJSON json.RawMessage) {
		if count++; count == 1 {
			t.row("SENT", "STATE", "DELIVERIES", "MESSAGE")
		}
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
		t.row(sent, state, under("DELIVERIES", m.Deliveries), glimpse(asJSON))
	})
	if err != nil {
		return err
	}
	if count == 0 {
		t.row("no messages")
	}
	if err = t.Flush(); next != nil {
		fmt.Fprintf(cmd.ErrOrStderr(), "there are more: add --after %s\n", safe(*next))
	}
	return err
}
