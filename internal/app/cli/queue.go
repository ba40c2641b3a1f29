package cli

import (
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/queues"
)

func queueCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "queue", Short: "Look at or operate the queues of a running instance",
		Long: "Look at or operate the queues of a running instance. A NAME written topic:NAME is a topic's.",
	}
	list := asking(&cobra.Command{Use: "list", Short: "List the queues, trouble first"}, func(cmd *cobra.Command, r remote, _ []string) error {
		return ask(cmd, r, api.Get, "/v1/queues", nil, func(w io.Writer, all api.Queues) { renderSections(w, "no queues", r.queueSection(all)) })
	})
	browse, move := browseCommand(destinationAt), moveCommand(destinationAt)
	purge := confirming(&cobra.Command{Use: "purge NAME", Short: "Discard the messages that are not in flight"},
		func(cmd *cobra.Command, r remote, args []string) error {
			return r.operate(cmd, destinationAt(args[0])+"/purge", "", discards, renderCount("purged ", " from "+args[0]))
		})
	for _, sub := range []*cobra.Command{browse, move, purge} {
		selectorFlag(sub)
		sub.Flags().String("subscription", "", "for topic:NAME, the `name` of the subscription")
		sub.PreRunE = subscriptionNeedsTopic
	}
	cmd.AddCommand(list, browse, purge, move, queuePauseCommand("pause"), queuePauseCommand("resume"), deleteQueueCommand())
	return cmd
}

func subscriptionNeedsTopic(cmd *cobra.Command, args []string) error {
	if d := destinationNamed(args[0]); !d.Topic && cmd.Flags().Changed("subscription") {
		return usagef("only a topic has subscriptions; leave out --subscription, or write %s", quoted("topic:"+d.Name))
	}
	return nil
}

// destinationNamed takes a bare name for a queue's.
func destinationNamed(name string) queues.Destination {
	d, err := queues.ParseDestination(name)
	if err != nil {
		d = queues.Queue(name)
	}
	return d
}

func destinationAt(name string) api.Path { return api.DestinationAt(destinationNamed(name)) }

func selectorFlag(cmd *cobra.Command) {
	cmd.Flags().String("selector", "", "only the messages that this `selector` matches")
}

// operate purges or moves.
func (r remote) operate(cmd *cobra.Command, path api.Path, to string, p phrase, render func(io.Writer, api.Count)) error {
	params, err := flagParams(cmd, "selector", "subscription", "force")
	if err != nil {
		return err
	}
	params["to"] = to
	return confirm(cmd, r, api.Operation{Method: http.MethodPost, Path: path, Params: params}, p, render)
}

func renderCount(before, after string) func(io.Writer, api.Count) {
	return func(w io.Writer, c api.Count) { fmt.Fprintln(w, safe(before+counted(c.Count, "message")+after)) }
}

func moveCommand(at func(string) api.Path) *cobra.Command {
	var to string
	cmd := confirming(&cobra.Command{Use: "move NAME [TO]", Short: "Move messages, in order, to a queue, topic:NAME or an imported destination"},
		func(cmd *cobra.Command, r remote, args []string) error {
			if (to != "") == (len(args) == 2) {
				return usagef("say once where the messages go: after NAME, or with --to")
			}
			if len(args) == 2 {
				to = args[1]
			}
			return r.operate(cmd, at(args[0])+"/move", to, moves, renderCount("moved ", " from "+args[0]+" to "+to))
		})
	cmd.Flags().StringVar(&to, "to", "", "the `destination`, in place of TO")
	return cmd
}

func deleteQueueCommand() *cobra.Command {
	var force bool
	cmd := confirming(&cobra.Command{Use: "delete NAME", Short: "Delete one that is not in the config"},
		func(cmd *cobra.Command, r remote, args []string) error {
			return confirm(cmd, r, deletion(destinationAt(args[0]), force), discards, renderCount("deleted "+args[0]+", with ", ""))
		})
	cmd.Flags().BoolVar(&force, "force", false, "discard the messages that it still has")
	return cmd
}

func deletion(path api.Path, force bool) api.Operation {
	return api.Operation{Method: http.MethodDelete, Path: path, Params: api.Params{"force": strconv.FormatBool(force)}}
}

// pauseCommand is pause or resume. T is the API's answer, and outgoing names the second side.
func pauseCommand[T any](verb, outgoing string, at func(string) api.Path, state func(T) string) *cobra.Command {
	short := map[string]string{"pause": "Stop sends, delivery or both, through restarts too", "resume": "Undo a pause"}
	cmd := asking(&cobra.Command{Use: verb + " NAME", Short: short[verb]}, func(cmd *cobra.Command, r remote, args []string) error {
		params, err := flagParams(cmd, "incoming", outgoing)
		if err != nil {
			return err
		}
		return ask(cmd, r, api.Post, at(args[0])+"/"+api.Path(verb), params, func(w io.Writer, answer T) {
			fmt.Fprintf(w, "%s: %s\n", safe(args[0]), state(answer))
		})
	})
	cmd.Flags().Bool("incoming", false, verb+" sends (default: both sides)")
	cmd.Flags().Bool(outgoing, false, verb+" delivery (default: both sides)")
	return cmd
}

func queuePauseCommand(verb string) *cobra.Command {
	return pauseCommand(verb, "outgoing", destinationAt, stateText)
}
