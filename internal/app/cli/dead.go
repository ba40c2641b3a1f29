package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/store/deadletter"
)

func deadCommand() *cobra.Command {
	return group("dead", "Look at, replay or purge the messages that a running instance has set aside",
		listLettersCommand(), showLetterCommand(), replayCommand(), purgeLettersCommand())
}

func listLettersCommand() *cobra.Command {
	l := listing{
		path: "/v1/dead-letters", field: "dead_letters", none: "no dead letters",
		heading: []string{"ID", "AT", "ORIGIN", "REASON", "MESSAGE", "DETAIL"}, cells: letterCells,
	}
	cmd := asking("list", "List dead letters, oldest first", func(r remote, _ []string) (err error) {
		if l.params, err = letterParams(r.cmd); err != nil {
			return err
		}
		if origin := cmp.Or(l.params["bridge"], l.params["origin"]); origin != "" {
			l.none += fmt.Sprintf(" from %q", origin)
		}
		if reason := l.params["reason"]; reason != "" {
			l.none += " with the reason " + reason
		}
		return l.print(r)
	})
	filterFlags(cmd)
	l.flags(cmd, "begin after the dead letter with this `id`")
	return cmd
}

func letterCells(asJSON json.RawMessage) []string {
	var l api.DeadLetter
	_ = json.Unmarshal(asJSON, &l) // what cannot be read shows as empty
	return []string{l.ID, l.At.Local().Format(time.DateTime), l.Origin, l.Reason, glimpse(l.Message), oneLine(l.Detail)}
}

func showLetterCommand() *cobra.Command {
	return asking("show ID", "Show one dead letter with its whole message", func(r remote, args []string) error {
		return ask(r, api.Get, api.DeadLetterAt(args[0]), nil, func(w io.Writer, l api.DeadLetter) {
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
func choosingLetters[T any](action, short string, render func(io.Writer, T)) *cobra.Command {
	cmd := confirming(action+" [ID...]", short, func(r remote, ids []string) error {
		params, err := letterParams(r.cmd)
		if err != nil {
			return err
		}
		if len(ids) == 0 && cmp.Or(params["bridge"], params["origin"], params["reason"]) == "" && !isOn(r.cmd, "all") {
			return usagef("say which dead letters to %s: give their ids, --bridge, --origin, --reason or --all", action)
		}
		params["id"] = strings.Join(ids, ",")
		o := api.Operation{Method: http.MethodPost, Path: "/v1/dead-letters/" + api.Path(action), Params: params}
		return confirm(r, o, phrase{action, "dead letter"}, render)
	})
	cmd.Args = cobra.ArbitraryArgs
	filterFlags(cmd)
	cmd.Flags().Bool("all", false, "every dead letter that no other flag rules out")
	return cmd
}

func filterFlags(cmd *cobra.Command) {
	cmd.Flags().String("bridge", "", "only those of the bridge with this `name`")
	cmd.Flags().String("origin", "", "only those of the queue, topic, imported destination or bridge with this `name`")
	cmd.Flags().String("reason", "", "only those with this `reason`, such as refused or expired")
}

func letterParams(cmd *cobra.Command) (api.Params, error) {
	params, err := flagParams(cmd, "bridge", "origin", "reason", "after", "all", "to")
	if reason := params["reason"]; reason != "" {
		if _, err := deadletter.ParseReason(reason); err != nil {
			return nil, usagef("--reason: %w", err)
		}
	}
	return params, err
}
