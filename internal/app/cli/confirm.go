package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/internal/base/effect"
	"github.com/ferry/ferry/internal/control/api"
)

// confirming is asking, for a command that can discard, strand or repeat messages.
func confirming(cmd *cobra.Command, run func(cmd *cobra.Command, r remote, args []string) error) *cobra.Command {
	cmd.Flags().Bool("dry-run", false, "only say which messages it would affect")
	cmd.Flags().String("expect", "", "affect only the messages that the dry run with this `token` showed")
	cmd.Flags().BoolP("yes", "y", false, "do not ask, even on a terminal")
	return asking(cmd, run)
}

// phrase says what an operation does to its count, as in "this would discard 3 messages".
type phrase struct{ does, noun string }

var (
	discards = phrase{"discard", "message"}
	moves    = phrase{"move", "message"}
	affects  = phrase{"affect", "message"}
)

// confirm carries out an operation and shows the answer. On a terminal it first shows what
// a dry run finds, and asks.
func confirm[T any](cmd *cobra.Command, r remote, o api.Operation, p phrase, render func(io.Writer, T)) error {
	given, err := flagParams(cmd, "expect")
	if err != nil {
		return err
	}
	o.Expect = given["expect"]
	isSet := func(flag string) bool { return cmd.Flag(flag).Value.String() == "true" }
	asks := !isSet("yes") && o.Expect == "" && !r.asJSON && isTerminal(cmd.InOrStdin()) && isTerminal(cmd.OutOrStdout())
	if isSet("dry-run") || asks {
		found, err := o.DryRun(cmd.Context(), r.Client)
		if err != nil {
			return asMistakes(err)
		}
		if isSet("dry-run") {
			return show(cmd, r.asJSON, found, func(w io.Writer, found effect.Effect) {
				p.render(w, found)
				fmt.Fprintf(w, "to do just that, repeat the command with --expect %s\n", safe(found.Expect))
			})
		}
		if o.Expect = found.Expect; !found.IsNone() && !p.agreed(cmd, found) {
			return errors.New("nothing was done")
		}
	}
	answer, err := api.Perform[T](cmd.Context(), r.Client, o)
	if refusal, is := errors.AsType[*api.Refusal](err); is && refusal.Status == http.StatusPreconditionFailed && asks {
		return fmt.Errorf("%w, with --yes to include whatever has arrived", err)
	}
	if err != nil {
		return asMistakes(err)
	}
	return show(cmd, r.asJSON, answer, render)
}

func (p phrase) render(w io.Writer, found effect.Effect) {
	switch {
	case found.Count == 0 && found.Uncounted:
		fmt.Fprintf(w, "this would %s %ss that Ferry cannot count\n", p.does, p.noun)
	case found.Uncounted:
		fmt.Fprintf(w, "this would %s %s, and more that Ferry cannot count\n", p.does, counted(found.Count, p.noun))
	default:
		fmt.Fprintf(w, "this would %s %s\n", p.does, counted(found.Count, p.noun))
	}
	for _, warning := range found.Warnings {
		fmt.Fprintln(w, safe(warning))
	}
}

func (p phrase) agreed(cmd *cobra.Command, found effect.Effect) bool {
	p.render(cmd.OutOrStdout(), found)
	fmt.Fprint(cmd.OutOrStdout(), "go ahead? [y/N] ")
	typed := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // the end of the input is a no
		typed <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-typed:
		return answer == "y" || answer == "yes"
	case <-cmd.Context().Done():
		return false
	}
}
