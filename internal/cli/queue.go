package cli

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/api"
)

func queueCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "queue", Short: "Look at or operate the queues of a running instance",
		Long: "Look at or operate the queues of a running instance. A NAME written topic:NAME is a topic's.",
	}
	list := asking(&cobra.Command{Use: "list", Short: "List the queues, trouble first"}, func(cmd *cobra.Command, r remote, _ []string) error {
		all, err := api.Get[api.Queues](cmd.Context(), r.Client, "/v1/queues", nil)
		if err != nil {
			return err
		}
		return show(cmd, r.asJSON, all, func(w io.Writer, all api.Queues) { renderSections(w, "no queues", r.queueSection(all)) })
	})
	browse, move := browseCommand(destinationAt), moveCommand(destinationAt)
	purge := asking(&cobra.Command{Use: "purge NAME", Short: "Discard the messages that are not in flight"},
		func(cmd *cobra.Command, r remote, args []string) error {
			return r.operate(cmd, destinationAt(args[0])+"/purge", "", "purged %s from "+literal(args[0]))
		})
	for _, sub := range []*cobra.Command{browse, move, purge} {
		selectorFlag(sub)
		sub.Flags().String("subscription", "", "for topic:NAME, the `name` of the subscription")
	}
	cmd.AddCommand(list, browse, purge, move, queuePauseCommand("pause"), queuePauseCommand("resume"), deleteCommand(destinationAt))
	return cmd
}

// destinationAt takes a bare name for a queue's.
func destinationAt(name string) api.Path {
	d, err := broker.ParseDestination(name)
	if err != nil {
		d = broker.Queue(name)
	}
	return api.DestinationAt(d)
}

func selectorFlag(cmd *cobra.Command) {
	cmd.Flags().String("selector", "", "only the messages that this `selector` matches")
}

// flagParams gives those of the named flags that are set, which the API has under
// the same names. An empty selector is likely an unset variable, and would match all.
func flagParams(cmd *cobra.Command, names ...string) (api.Params, error) {
	params := api.Params{}
	for _, name := range names {
		if !cmd.Flags().Changed(name) {
			continue
		}
		if params[name] = cmd.Flag(name).Value.String(); strings.TrimSpace(params[name]) == "" {
			return nil, usagef("--%s is empty; give it a value, or leave it out", name)
		}
	}
	return params, nil
}

// literal keeps a user's text from being read as a format.
func literal(text string) string { return strings.ReplaceAll(safe(text), "%", "%%") }

// operate purges or moves. done has a place for the count.
func (r remote) operate(cmd *cobra.Command, path api.Path, to, done string) error {
	params, err := flagParams(cmd, "selector", "subscription", "force")
	if err != nil {
		return err
	}
	params["to"] = to
	count, err := api.Post[api.Count](cmd.Context(), r.Client, path, params)
	return r.showCount(cmd, count, err, done)
}

func (r remote) showCount(cmd *cobra.Command, count api.Count, err error, done string) error {
	if err != nil {
		return err
	}
	return show(cmd, r.asJSON, count, func(w io.Writer, c api.Count) { fmt.Fprintf(w, done+"\n", counted(c.Count, "message")) })
}

func moveCommand(at func(string) api.Path) *cobra.Command {
	var to string
	cmd := asking(&cobra.Command{Use: "move NAME [TO]", Short: "Move messages, in order, to a queue, topic:NAME or an imported destination"},
		func(cmd *cobra.Command, r remote, args []string) error {
			if (to != "") == (len(args) == 2) {
				return usagef("say once where the messages go: after NAME, or with --to")
			}
			if len(args) == 2 {
				to = args[1]
			}
			return r.operate(cmd, at(args[0])+"/move", to, "moved %s from "+literal(args[0])+" to "+literal(to))
		})
	cmd.Flags().StringVar(&to, "to", "", "the `destination`, in place of TO")
	return cmd
}

func deleteCommand(at func(string) api.Path) *cobra.Command {
	var force bool
	cmd := asking(&cobra.Command{Use: "delete NAME", Short: "Delete one that is not in the config"},
		func(cmd *cobra.Command, r remote, args []string) error {
			count, err := r.Delete(cmd.Context(), at(args[0]), api.Params{"force": strconv.FormatBool(force)})
			return r.showCount(cmd, count, err, "deleted "+literal(args[0])+", with %s")
		})
	cmd.Flags().BoolVar(&force, "force", false, "discard the messages that it still has")
	return cmd
}

// pauseCommand is pause or resume. T is the API's answer, and outgoing names the second side.
func pauseCommand[T any](verb, outgoing string, at func(string) api.Path, state func(T) string) *cobra.Command {
	short := map[string]string{"pause": "Stop sends, delivery or both, through restarts too", "resume": "Undo a pause"}
	cmd := asking(&cobra.Command{Use: verb + " NAME", Short: short[verb]}, func(cmd *cobra.Command, r remote, args []string) error {
		params, err := flagParams(cmd, "incoming", outgoing)
		if err != nil {
			return err
		}
		answer, err := api.Post[T](cmd.Context(), r.Client, at(args[0])+"/"+api.Path(verb), params)
		if err != nil {
			return err
		}
		return show(cmd, r.asJSON, answer, func(w io.Writer, answer T) { fmt.Fprintf(w, "%s: %s\n", safe(args[0]), state(answer)) })
	})
	cmd.Flags().Bool("incoming", false, verb+" sends (default: both sides)")
	cmd.Flags().Bool(outgoing, false, verb+" delivery (default: both sides)")
	return cmd
}

func queuePauseCommand(verb string) *cobra.Command {
	return pauseCommand(verb, "outgoing", destinationAt, stateText)
}
