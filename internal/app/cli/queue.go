package cli

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/queues"
)

func queueCommand() *cobra.Command {
	list := asking("list", "List the queues, trouble first", func(r remote, _ []string) error {
		return ask(r, api.Get, "/v1/queues", nil, func(w io.Writer, all api.Queues) { renderSections(w, "no queues", r.queueSection(all)) })
	})
	browse, move := browseCommand(destinationAt), moveCommand(destinationAt)
	purge := confirming("purge NAME", "Discard the messages that are not in flight", func(r remote, args []string) error {
		return r.purgeOrMove(destinationAt(args[0])+"/purge", "", discards, renderCount("purged ", " from "+args[0]))
	})
	for _, sub := range []*cobra.Command{browse, move, purge} {
		selectorFlag(sub)
		sub.Flags().String("subscription", "", "for topic:NAME, the `name` of the subscription")
		sub.PreRunE = subscriptionNeedsTopic
	}
	remove := deleteCommand("Delete one that is not in the config", "discard the messages that it still has", destinationAt,
		func(w io.Writer, name string, done api.Count) { renderCount("deleted "+name+", with ", "")(w, done) })
	cmd := group("queue", "Look at or operate the queues of a running instance", list, browse, purge, move, remove,
		pauseCommand("pause", "outgoing", destinationAt, stateText), pauseCommand("resume", "outgoing", destinationAt, stateText))
	cmd.Long = cmd.Short + ". A NAME written topic:NAME is a topic's."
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

func (r remote) purgeOrMove(path api.Path, to string, p phrase, render func(io.Writer, api.Count)) error {
	params, err := flagParams(r.cmd, "selector", "subscription", "force")
	if err != nil {
		return err
	}
	params["to"] = to
	return confirm(r, api.Operation{Method: http.MethodPost, Path: path, Params: params}, p, render)
}

func renderCount(before, after string) func(io.Writer, api.Count) {
	return func(w io.Writer, c api.Count) { fmt.Fprintln(w, safe(before+counted(c.Count, "message")+after)) }
}

func moveCommand(at func(string) api.Path) *cobra.Command {
	var to string
	cmd := confirming("move NAME [TO]", "Move messages, in order, to a queue, topic:NAME or an imported destination", func(r remote, args []string) error {
		if (to != "") == (len(args) == 2) {
			return usagef("say once where the messages go: after NAME, or with --to")
		}
		if len(args) == 2 {
			to = args[1]
		}
		return r.purgeOrMove(at(args[0])+"/move", to, moves, renderCount("moved ", " from "+args[0]+" to "+to))
	})
	cmd.Flags().StringVar(&to, "to", "", "the `destination`, in place of TO")
	return cmd
}

// pauseCommand is pause or resume. T is the API's answer, and outgoing names the second side.
func pauseCommand[T any](verb, outgoing string, at func(string) api.Path, state func(T) string) *cobra.Command {
	short := map[string]string{"pause": "Stop sends, delivery or both, through restarts too", "resume": "Undo a pause"}
	cmd := asking(verb+" NAME", short[verb], func(r remote, args []string) error {
		params, err := flagParams(r.cmd, "incoming", outgoing)
		if err != nil {
			return err
		}
		return ask(r, api.Post, at(args[0])+"/"+api.Path(verb), params, func(w io.Writer, answer T) {
			fmt.Fprintf(w, "%s: %s\n", safe(args[0]), state(answer))
		})
	})
	cmd.Flags().Bool("incoming", false, verb+" sends (default: both sides)")
	cmd.Flags().Bool(outgoing, false, verb+" delivery (default: both sides)")
	return cmd
}

func subscriptionCommand() *cobra.Command {
	list := asking("list [TOPIC]", "List the subscriptions of one topic, or of all", func(r remote, args []string) error {
		path := api.Path("/v1")
		if len(args) > 0 {
			path = api.DestinationAt(queues.Topic(topicName(args[0])))
		}
		return ask(r, api.Get, path+"/subscriptions", nil, renderSubscriptions)
	})
	remove := confirming("delete [TOPIC] NAME", "Delete a durable subscription, with its messages", deleteSubscription)
	remove.Args = cobra.RangeArgs(1, 2)
	return group("subscription", "List or delete the subscriptions of a running instance's topics", list, remove)
}

func topicName(text string) string { return strings.TrimPrefix(text, "topic:") }

func renderSubscriptions(w io.Writer, all api.Subscriptions) {
	table := section{heading: slices.Concat([]string{"TOPIC", "SUBSCRIPTION", "DURABLE"}, backlogHeading, []string{"SELECTOR"})}
	for _, s := range all.Subscriptions {
		durable := map[bool]string{true: "yes", false: "no"}[s.Durable]
		table.add(asGraveAs[api.Open], slices.Concat([]string{s.Topic, s.Name, durable}, backlogCells(api.Open, s.Backlog), []string{s.Selector})...)
	}
	renderSections(w, "no subscriptions", table)
}

func deleteSubscription(r remote, args []string) (err error) {
	topic, name := topicName(args[0]), args[len(args)-1]
	if len(args) == 1 {
		if topic, err = r.topicWith(name); err != nil {
			return err
		}
	}
	o := api.Operation{Method: http.MethodDelete, Path: api.SubscriptionAt(topic, name)}
	return confirm(r, o, discards, renderCount("deleted subscription "+name+" of "+topic+", with ", ""))
}

// topicWith finds the only topic that has a subscription of this name.
func (r remote) topicWith(name string) (string, error) {
	all, err := api.Get[api.Subscriptions](r.cmd.Context(), r.Client, "/v1/subscriptions", nil)
	if err != nil {
		return "", err
	}
	found := slices.DeleteFunc(all.Subscriptions, func(s api.Subscription) bool { return s.Name != name })
	switch len(found) {
	case 0:
		return "", fmt.Errorf(`no topic has a subscription %q; see "ferry subscription list"`, name)
	case 1:
		return found[0].Topic, nil
	}
	return "", usagef("%d topics have a subscription %q; put the topic's name before it", len(found), name)
}
