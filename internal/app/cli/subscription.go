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

func subscriptionCommand() *cobra.Command {
	list := asking(&cobra.Command{Use: "list [TOPIC]", Short: "List the subscriptions of one topic, or of all"},
		func(cmd *cobra.Command, r remote, args []string) error {
			path := api.Path("/v1")
			if len(args) > 0 {
				path = api.DestinationAt(queues.Topic(topicName(args[0])))
			}
			return ask(cmd, r, api.Get, path+"/subscriptions", nil, renderSubscriptions)
		})
	remove := confirming(&cobra.Command{Use: "delete [TOPIC] NAME", Short: "Delete a durable subscription, with its messages"}, deleteSubscription)
	remove.Args = cobra.RangeArgs(1, 2)
	cmd := &cobra.Command{Use: "subscription", Short: "List or delete the subscriptions of a running instance's topics"}
	cmd.AddCommand(list, remove)
	return cmd
}

func topicName(text string) string { return strings.TrimPrefix(text, "topic:") }

func renderSubscriptions(w io.Writer, all api.Subscriptions) {
	t := newTable(w)
	defer t.Flush()
	if len(all.Subscriptions) == 0 {
		t.row("no subscriptions")
		return
	}
	t.row(slices.Concat([]string{"TOPIC", "SUBSCRIPTION", "DURABLE"}, backlogHeading, []string{"SELECTOR"})...)
	for _, s := range all.Subscriptions {
		durable := map[bool]string{true: "yes", false: "no"}[s.Durable]
		t.row(slices.Concat([]string{s.Topic, s.Name, durable}, backlogCells(api.Open, s.Backlog), []string{s.Selector})...)
	}
}

func deleteSubscription(cmd *cobra.Command, r remote, args []string) (err error) {
	topic, name := topicName(args[0]), args[len(args)-1]
	if len(args) == 1 {
		if topic, err = r.topicWith(cmd, name); err != nil {
			return err
		}
	}
	o := api.Operation{Method: http.MethodDelete, Path: api.SubscriptionAt(topic, name)}
	return confirm(cmd, r, o, discards, renderCount("deleted subscription "+name+" of "+topic+", with ", ""))
}

// topicWith finds the only topic that has a subscription of this name.
func (r remote) topicWith(cmd *cobra.Command, name string) (string, error) {
	all, err := api.Get[api.Subscriptions](cmd.Context(), r.Client, "/v1/subscriptions", nil)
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
