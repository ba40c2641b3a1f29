package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/internal/api"
)

type deadFlags struct {
	filter api.LetterFilter
	after  string
	limit  int
}

func deadCommand() *cobra.Command {
	var f deadFlags
	list := asking(&cobra.Command{Use: "list", Short: "List dead letters, oldest first"},
		func(cmd *cobra.Command, r remote, _ []string) error {
			if f.limit < 1 {
				return usagef("--limit must be 1 or more")
			}
			if r.asJSON {
				return f.printJSON(cmd.Context(), r, cmd.OutOrStdout())
			}
			return f.printTable(cmd, r)
		})
	filterFlags(list, &f.filter)
	list.Flags().StringVar(&f.after, "after", "", "begin after the dead letter with this `id`")
	list.Flags().IntVar(&f.limit, "limit", 100, "the most to list")
	cmd := &cobra.Command{Use: "dead", Short: "Look at, replay or purge the messages that a running instance has set aside"}
	cmd.AddCommand(list, showLetterCommand(), replayCommand(), purgeLettersCommand())
	return cmd
}

// each holds one page at a time. next is nil if no letters are left.
func (f deadFlags) each(ctx context.Context, r remote, visit func(api.DeadLetter) error) (next *string, err error) {
	next = &f.after
	for left := f.limit; left > 0 && next != nil; {
		page, err := r.DeadLetters(ctx, f.filter, *next, left)
		if err != nil {
			return nil, err
		}
		for _, letter := range page.DeadLetters {
			if err := visit(letter); err != nil {
				return nil, err
			}
		}
		next, left = page.Next, left-len(page.DeadLetters)
	}
	return next, nil
}

// printJSON joins the pages into one api.DeadLetters, without holding them all.
func (f deadFlags) printJSON(ctx context.Context, r remote, w io.Writer) error {
	out, separator := bufio.NewWriter(w), "\n"
	fmt.Fprint(out, `{"dead_letters": [`)
	next, err := f.each(ctx, r, func(letter api.DeadLetter) error {
		text, err := encodeJSON(letter, "")
		if err == nil {
			_, err = fmt.Fprintf(out, "%s  %s", separator, text)
		}
		separator = ",\n"
		return err
	})
	if err != nil {
		return err
	}
	text, _ := encodeJSON(next, "") // text always encodes
	fmt.Fprintf(out, "\n], \"next\": %s}\n", text)
	return out.Flush()
}

func (f deadFlags) printTable(cmd *cobra.Command, r remote) error {
	t, count := newTable(cmd.OutOrStdout()), 0
	next, err := f.each(cmd.Context(), r, func(l api.DeadLetter) error {
		if count++; count == 1 {
			t.row("ID", "AT", "ORIGIN", "REASON", "MESSAGE", "DETAIL")
		}
		t.row(l.ID, l.At.Local().Format(time.DateTime), l.Origin, l.Reason, glimpse(l.Message), oneLine(l.Detail))
		return nil
	})
	if err != nil {
		return err
	}
	if count == 0 {
		t.row(f.none())
	}
	if err = t.Flush(); next != nil {
		fmt.Fprintf(cmd.ErrOrStderr(), "there are more: add --after %s\n", safe(*next))
	}
	return err
}

func (f deadFlags) none() string {
	text := "no dead letters"
	if origin := cmp.Or(f.filter.Bridge, f.filter.Origin); origin != "" {
		text += fmt.Sprintf(" from %q", origin)
	}
	if f.filter.Reason != "" {
		text += " with the reason " + f.filter.Reason
	}
	return text
}
