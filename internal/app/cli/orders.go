package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/engine"
)

func orderCommands() []*cobra.Command {
	order := func(verb, short string) *cobra.Command {
		return asking(&cobra.Command{Use: verb + " NAME", Short: short}, func(cmd *cobra.Command, r remote, args []string) error {
			path := api.BridgeAt(args[0]) + "/" + api.Path(verb)
			if verb == "drain" && !r.asJSON {
				return r.drain(cmd, path)
			}
			return ask(cmd, r, api.Post, path, nil, renderState)
		})
	}
	return []*cobra.Command{
		order("stop", "Stop a bridge until it is started, through restarts too"),
		order("start", "Start a bridge, even one that says started: false"),
		order("drain", "Have a bridge or an orphan take no more, empty its journal and stop"),
	}
}

func (r remote) drain(cmd *cobra.Command, path api.Path) error {
	status, err := api.Post[api.Bridge](cmd.Context(), r.Client, path, nil)
	if err != nil {
		return err
	}
	return show(cmd, false, status, func(w io.Writer, status api.Bridge) {
		if status.State == engine.Stopped {
			renderState(w, status)
		} else {
			fmt.Fprintf(w, "%s: draining, with %s pending; it stops when there are none\n", safe(status.Name), counted(status.Pending, "message"))
		}
		if status.SourceBacklogUnknown {
			fmt.Fprintln(w, "it leaves what waits at the source, and does not know how much that is")
		} else if status.SourceBacklog > 0 {
			fmt.Fprintf(w, "it leaves %s at the source, as last counted\n", counted(status.SourceBacklog, "message"))
		}
	})
}

func renderState(w io.Writer, s api.Bridge) {
	fmt.Fprintf(w, "%s: %s\n", safe(s.Name), s.State)
	labelled(w, "detail", detail(s.Status))
}

// retryCommand's T is the API's answer.
func retryCommand[T any](kind forwarder, statusOf func(T) engine.Status) *cobra.Command {
	return asking(&cobra.Command{Use: "retry NAME", Short: "Have a " + kind.noun + " skip its wait for the next try"},
		func(cmd *cobra.Command, r remote, args []string) error {
			return ask(cmd, r, api.Post, kind.at(args[0])+"/retry", nil, func(w io.Writer, answer T) {
				if s := statusOf(answer); s.State == engine.InDoubt {
					fmt.Fprintf(w, "%s is in doubt, which a retry does not settle\n%s\n", safe(s.Name), safe(r.advise(kind, s)[0]))
					return
				}
				fmt.Fprintf(w, "%s: trying now\n", safe(args[0]))
			})
		})
}

func cloneCommand() *cobra.Command {
	return confirming(&cobra.Command{Use: "clone NAME [COPY]", Short: "Store a stopped copy of a bridge, called COPY or NAME-copy"},
		func(cmd *cobra.Command, r remote, args []string) error {
			args = append(args, args[0]+"-copy")
			o := api.Operation{Method: http.MethodPost, Path: api.BridgeAt(args[0]) + "/clone", Params: api.Params{"name": args[1]}}
			return confirm(cmd, r, o, affects, renderState)
		})
}

func createCommand() *cobra.Command {
	flags := []struct{ name, key, usage string }{
		{"from", "source", "the source's `URL`, or an endpoint's name"},
		{"to", "target", "the target's `URL`, or an endpoint's name"},
		{"qos", "qos", "the `level`: exactly-once, duplicate-okay or at-most-once"},
		{"selector", "selector", "forward only what matches this JMS `selector`"},
		{"unmatched", "unmatched", "the `fate` of what the selector does not match: drop or dead-letter"},
		{"notes", "notes", "any `text`"},
	}
	cmd := confirming(&cobra.Command{Use: "create NAME", Short: "Store a bridge in a running instance, and start it"},
		func(cmd *cobra.Command, r remote, args []string) error {
			draft := api.Draft{Name: args[0], Definition: config.Definition{}}
			for _, f := range flags {
				if flag := cmd.Flag(f.name); flag.Changed {
					// The shell has put in any variables.
					draft.Definition[f.key] = strings.ReplaceAll(flag.Value.String(), "${", "$${")
				}
			}
			body, _ := json.Marshal(draft) // text always encodes
			return confirm(cmd, r, api.Operation{Method: http.MethodPost, Path: "/v1/bridges", Body: body}, affects, renderState)
		})
	for _, f := range flags {
		cmd.Flags().String(f.name, "", f.usage)
	}
	return cmd
}

func deleteForwarderCommand(kind forwarder, short, forceUsage string) *cobra.Command {
	var force bool
	cmd := confirming(&cobra.Command{Use: "delete NAME", Short: short}, func(cmd *cobra.Command, r remote, args []string) error {
		return confirm(cmd, r, deletion(kind.at(args[0]), force), discards, func(w io.Writer, done api.Deleted) {
			fmt.Fprintf(w, "deleted %s, with %s\n", safe(args[0]), counted(done.Count, "message"))
			if done.Uncounted {
				fmt.Fprintln(w, "any messages in its subscription went too; it was not connected, so they were not counted")
			}
			for _, what := range done.LeftBehind {
				fmt.Fprintf(w, "left behind: %s\n", safe(what))
			}
			if done.StillInFile {
				fmt.Fprintln(w, "the config file still defines it, so it shows as stopped until you remove it there")
			}
		})
	})
	cmd.Flags().BoolVar(&force, "force", false, forceUsage)
	return cmd
}
