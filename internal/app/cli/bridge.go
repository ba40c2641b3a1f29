package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/engine"
)

// forwarder is a kind of thing that has a bridge's state, books and doubts.
type forwarder struct {
	// command is its group of commands, and deadFlag finds its dead letters.
	command, noun, deadFlag string
	at                      func(name string) api.Path
}

var (
	bridges              = forwarder{command: "bridge", noun: "bridge", deadFlag: "--bridge", at: api.BridgeAt}
	importedDestinations = forwarder{command: "saf", noun: "destination", deadFlag: "--origin", at: api.ImportedAt}
)

func bridgeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "bridge", Short: "Look at or operate one bridge of a running instance"}
	cmd.AddCommand(showCommand(), resolveCommand(bridges), retryCommand(bridges, func(s api.Bridge) engine.Status { return s.Status }), createCommand(), cloneCommand())
	cmd.AddCommand(orderCommands()...)
	cmd.AddCommand(deleteForwarderCommand(bridges, "Delete a bridge with its subscription and bookkeeping",
		"discard pending messages, and leave behind what is on a broker that cannot be reached"))
	return cmd
}

func showCommand() *cobra.Command {
	return asking(&cobra.Command{Use: "show NAME", Short: "Show a bridge's state, books and guarantee"},
		func(cmd *cobra.Command, r remote, args []string) error {
			return ask(cmd, r, api.Get, api.BridgeAt(args[0]), nil, func(w io.Writer, s api.Bridge) { r.renderBridge(w, bridges, s) })
		})
}

func (r remote) renderBridge(w io.Writer, kind forwarder, b api.Bridge, holding ...string) {
	s := b.Status
	fmt.Fprintf(w, "%s: %s\n", safe(s.Name), safe(string(s.State)))
	labelled(w, "detail", detail(s))
	for _, line := range warningLines(s) {
		labelled(w, "warning", line)
	}
	if s.LastError != "" && s.LastError != s.Detail {
		labelled(w, "earlier", oneLine(s.LastError))
	}
	if !s.Since.IsZero() {
		labelled(w, "since", fmt.Sprintf("%s (%s ago)", s.Since.Local().Format(time.DateTime), roughly(time.Since(s.Since))))
	}
	labelled(w, "member", b.Member)
	labelled(w, "source", s.Source)
	labelled(w, "target", s.Target)
	if s.BooksUnknown {
		labelled(w, "books", "not known")
	} else {
		labelled(w, "books", booksText(s.Books))
		labelled(w, "holds", holding...)
	}
	if s.Pending > 0 && !s.BooksUnknown {
		labelled(w, "oldest", "pending for "+s.OldestPendingAge)
	}
	if s.State != engine.Orphaned && s.State != engine.Failed {
		if holding == nil {
			labelled(w, "backlog", backlogText(s))
		}
		labelled(w, "qos", s.QoS.String())
		renderGuarantee(w, s.Guarantee)
	}
	labelled(w, "notes", strings.Split(s.Notes, "\n")...)
	s.Warnings = nil // they are shown above
	for _, line := range r.advise(kind, s) {
		fmt.Fprintf(w, "\n%s\n", safe(line))
	}
}
