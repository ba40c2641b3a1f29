package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/internal/control/api"
)

func findCommand() *cobra.Command {
	var limit int
	var timeout time.Duration
	cmd := asking("find SELECTOR", "Say where matching messages wait: queues, subscriptions, journals and dead letters", func(r remote, args []string) error {
		switch {
		case limit < 1 || limit > api.MaxPage:
			return usagef("--limit must be from 1 to %d", api.MaxPage)
		case timeout < time.Millisecond || timeout > api.MaxFindTimeout:
			return usagef("--timeout must be from 1ms to %s", api.MaxFindTimeout)
		}
		found, err := r.Find(r.cmd.Context(), args[0], limit, timeout)
		if err != nil {
			return err
		}
		if err := show(r.cmd, found, renderFound); err != nil {
			return err
		}
		if found.More {
			fmt.Fprintf(r.cmd.ErrOrStderr(), "more than %d match: narrow the selector, or raise --limit (up to %d)\n", limit, api.MaxPage)
		}
		return unsearchedError(found.Unsearched)
	})
	cmd.Example = `  ferry find "JMSMessageID = 'o-17'"
  ferry find "region = 'eu' AND total > 1000" --json`
	cmd.Flags().IntVar(&limit, "limit", 100, "the most to list")
	cmd.Flags().DurationVar(&timeout, "timeout", api.DefaultFindTimeout, "stop after this long, and say what was not searched")
	return cmd
}

func renderFound(w io.Writer, found api.Found) {
	t := newTable(w)
	switch {
	case len(found.Matches) > 0:
		t.row("PLACE", "ID", "AGE", "STATE")
	case len(found.Unsearched) > 0:
		t.row("no message matches in the places that were searched")
	default:
		t.row("no message that waits in Ferry matches")
	}
	for _, m := range found.Matches {
		age, state := unknown, m.State
		if m.Age != nil {
			d, _ := time.ParseDuration(*m.Age) // Ferry wrote it
			age = roughly(d)
		}
		if m.Letter != "" {
			state += ", letter " + m.Letter
		}
		t.row(m.Place.String(), cmp.Or(m.ID, "-"), age, state)
	}
	t.Flush()
}

// unsearchedError fails the command, so that no script takes a part of the answer for the whole.
func unsearchedError(all []api.Unsearched) error {
	const shown = 10
	if len(all) == 0 {
		return nil
	}
	var lines []string
	for _, one := range all[:min(len(all), shown)] {
		lines = append(lines, oneLine(fmt.Sprintf("%s: %s", one.Place, one.Why)))
	}
	if len(all) > shown {
		lines = append(lines, fmt.Sprintf("and %d more, which --json lists", len(all)-shown))
	}
	return fmt.Errorf("the answer may lack messages, since these were not searched to their end:\n%s", strings.Join(lines, "\n"))
}
