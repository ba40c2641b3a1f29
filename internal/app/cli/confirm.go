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
func confirming(use, short string, run func(r remote, args []string) error) *cobra.Command {
	cmd := asking(use, short, run)
	cmd.Flags().Bool("dry-run", false, "only say which messages it would affect")
	cmd.Flags().String("expect", "", "affect only the messages that the dry run with this `token` showed")
	cmd.Flags().BoolP("yes", "y", false, "do not ask, even on a terminal")
	return cmd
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
func confirm[T any](r remote, o api.Operation, p phrase, render func(io.Writer, T)) error {
	cmd := r.cmd
	given, err := flagParams(cmd, "expect")
	if err != nil {
		return err
	}
	o.Expect = given["expect"]
	asks := !isOn(cmd, "yes") && o.Expect == "" && !isOn(cmd, "json") && isTerminal(cmd.InOrStdin()) && isTerminal(cmd.OutOrStdout())
	if isOn(cmd, "dry-run") || asks {
		found, err := o.DryRun(cmd.Context(), r.Client)
		if err != nil {
			return asMistakes(err)
		}
		if isOn(cmd, "dry-run") {
			return show(cmd, found, func(w io.Writer, found effect.Effect) {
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
	return show(cmd, answer, render)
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

// deleteCommand deletes what has the path at(NAME). T is the API's answer.
func deleteCommand[T any](short, forceUsage string, at func(string) api.Path, render func(w io.Writer, name string, done T)) *cobra.Command {
	cmd := confirming("delete NAME", short, func(r remote, args []string) error {
		o := api.Operation{Method: http.MethodDelete, Path: at(args[0]), Params: api.Params{"force": flagText(r.cmd, "force")}}
		return confirm(r, o, discards, func(w io.Writer, done T) { render(w, args[0], done) })
	})
	cmd.Flags().Bool("force", false, forceUsage)
	return cmd
}
