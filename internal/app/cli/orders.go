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

func orderCommand(verb, short string, render func(io.Writer, api.Bridge)) *cobra.Command {
	return asking(verb+" NAME", short, func(r remote, args []string) error {
		return ask(r, api.Post, api.BridgeAt(args[0])+"/"+api.Path(verb), nil, render)
	})
}

func renderDraining(w io.Writer, s api.Bridge) {
	if s.State == engine.Stopped {
		renderState(w, s)
	} else {
		fmt.Fprintf(w, "%s: draining, with %s pending; it stops when there are none\n", safe(s.Name), counted(s.Pending, "message"))
	}
	if s.SourceBacklogUnknown {
		fmt.Fprintln(w, "it leaves what waits at the source, and does not know how much that is")
	} else if s.SourceBacklog > 0 {
		fmt.Fprintf(w, "it leaves %s at the source, as last counted\n", counted(s.SourceBacklog, "message"))
	}
}

func renderState(w io.Writer, s api.Bridge) {
	fmt.Fprintf(w, "%s: %s\n", safe(s.Name), s.State)
	labelled(w, "detail", detail(s.Status))
}

// retryCommand has a forwarder try again at once. T is the API's answer.
func retryCommand[T any](kind forwarder, statusOf func(T) engine.Status) *cobra.Command {
	return asking("retry NAME", "Have a "+kind.noun+" skip its wait for the next try", func(r remote, args []string) error {
		return ask(r, api.Post, kind.at(args[0])+"/retry", nil, func(w io.Writer, answer T) {
			if s := statusOf(answer); s.State == engine.InDoubt {
				fmt.Fprintf(w, "%s is in doubt, which a retry does not settle\n%s\n", safe(s.Name), safe(r.advise(kind, s)[0]))
				return
			}
			fmt.Fprintf(w, "%s: trying now\n", safe(args[0]))
		})
	})
}

func cloneCommand() *cobra.Command {
	return confirming("clone NAME [COPY]", "Store a stopped copy of a bridge, called COPY or NAME-copy", func(r remote, args []string) error {
		args = append(args, args[0]+"-copy")
		o := api.Operation{Method: http.MethodPost, Path: api.BridgeAt(args[0]) + "/clone", Params: api.Params{"name": args[1]}}
		return confirm(r, o, affects, renderState)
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
	cmd := confirming("create NAME", "Store a bridge in a running instance, and start it", func(r remote, args []string) error {
		draft := api.Draft{Name: args[0], Definition: config.Definition{}}
		for _, f := range flags {
			if flag := r.cmd.Flag(f.name); flag.Changed {
				// The shell has put in any variables.
				draft.Definition[f.key] = strings.ReplaceAll(flag.Value.String(), "${", "$${")
			}
		}
		body, _ := json.Marshal(draft) // text always encodes
		return confirm(r, api.Operation{Method: http.MethodPost, Path: "/v1/bridges", Body: body}, affects, renderState)
	})
	for _, f := range flags {
		cmd.Flags().String(f.name, "", f.usage)
	}
	return cmd
}

func renderDeleted(w io.Writer, name string, done api.Deleted) {
	fmt.Fprintf(w, "deleted %s, with %s\n", safe(name), counted(done.Count, "message"))
	if done.Uncounted {
		fmt.Fprintln(w, "any messages in its subscription went too; it was not connected, so they were not counted")
	}
	for _, what := range done.LeftBehind {
		fmt.Fprintf(w, "left behind: %s\n", safe(what))
	}
	if done.StillInFile {
		fmt.Fprintln(w, "the config file still defines it, so it shows as stopped until you remove it there")
	}
}
