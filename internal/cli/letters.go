package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/internal/api"
	"github.com/ferry/ferry/internal/deadletter"
	"github.com/ferry/ferry/internal/spelling"
)

func showLetterCommand() *cobra.Command {
	return asking(&cobra.Command{Use: "show ID", Short: "Show one dead letter with its whole message"},
		func(cmd *cobra.Command, r remote, args []string) error {
			letter, err := api.Get[api.DeadLetter](cmd.Context(), r.Client, api.DeadLetterAt(args[0]), nil)
			if err != nil {
				return err
			}
			return show(cmd, r.asJSON, letter, func(w io.Writer, l api.DeadLetter) {
				fmt.Fprintf(w, "%s: %s\n", safe(l.ID), safe(l.Reason))
				labelled(w, "detail", oneLine(l.Detail))
				labelled(w, "origin", l.Origin)
				labelled(w, "at", l.At.Local().Format(time.DateTime))
				message, _ := encodeJSON(l.Message, "  ") // it came as JSON
				labelled(w, "message", strings.Split(string(message), "\n")...)
			})
		})
}

func replayCommand() *cobra.Command {
	cmd := choosingLetters("replay", "Send dead letters back where they came from, or to a queue", func(w io.Writer, done api.Replayed) {
		if done.Replayed == 0 && done.Damaged == 0 {
			fmt.Fprintln(w, "no dead letter matches, so nothing was replayed")
			return
		}
		fmt.Fprintf(w, "replayed %s\n", counted(done.Replayed, "dead letter"))
		if done.MayRepeat > 0 {
			fmt.Fprintf(w, "%s had been in doubt, and may now arrive twice\n", counted(done.MayRepeat, "message"))
		}
		if done.Damaged > 0 {
			fmt.Fprintf(w, "%s cannot be replayed; see ferry dead list --reason damaged\n", counted(done.Damaged, "damaged letter"))
		}
	})
	cmd.Long = cmd.Short + ".\nOne with the reason in-doubt may arrive twice. One with the reason damaged stays."
	cmd.Flags().String("to", "", "send them to this `queue`, such as queue:errors")
	return cmd
}

func purgeLettersCommand() *cobra.Command {
	return choosingLetters("purge", "Delete dead letters for good", func(w io.Writer, done api.Purged) {
		if done.Purged == 0 {
			fmt.Fprintln(w, "no dead letter matches, so nothing was purged")
			return
		}
		fmt.Fprintf(w, "purged %s\n", counted(done.Purged, "dead letter"))
	})
}

// choosingLetters is a command on the letters that its arguments and flags choose.
func choosingLetters[T any](verb, short string, render func(io.Writer, T)) *cobra.Command {
	var filter api.LetterFilter
	var all bool
	cmd := asking(&cobra.Command{Use: verb + " [ID...]", Short: short}, func(cmd *cobra.Command, r remote, ids []string) error {
		params, err := flagParams(cmd, "bridge", "origin", "reason", "all", "to")
		if err != nil {
			return err
		}
		if len(ids) == 0 && filter == (api.LetterFilter{}) && !all {
			return usagef("say which dead letters to %s: give their ids, --bridge, --origin, --reason or --all", verb)
		}
		params["id"] = strings.Join(ids, ",")
		done, err := api.Post[T](cmd.Context(), r.Client, "/v1/dead-letters/"+api.Path(verb), params)
		if err != nil {
			return err
		}
		return show(cmd, r.asJSON, done, render)
	})
	cmd.Args = cobra.ArbitraryArgs
	filterFlags(cmd, &filter)
	cmd.Flags().BoolVar(&all, "all", false, "every dead letter that no other flag rules out")
	return cmd
}

func filterFlags(cmd *cobra.Command, filter *api.LetterFilter) {
	cmd.Flags().StringVar(&filter.Bridge, "bridge", "", "only those of the bridge with this `name`")
	cmd.Flags().StringVar(&filter.Origin, "origin", "", "only those of the queue, topic, imported destination or bridge with this `name`")
	cmd.Flags().StringVar(&filter.Reason, "reason", "", "only those with this `reason`, such as refused or expired")
	cmd.PreRunE = func(*cobra.Command, []string) error { return checkReason(filter.Reason) }
}

func checkReason(given string) error {
	var reasons []string
	for _, reason := range deadletter.Reasons {
		if given == "" || spelling.Fold(given) == spelling.Fold(string(reason)) {
			return nil
		}
		reasons = append(reasons, string(reason))
	}
	return usagef("--reason: %.80q is not a dead letter's reason; %s", given, spelling.Suggest(given, reasons))
}
