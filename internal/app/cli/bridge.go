package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/saf"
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
	describe := asking("show NAME", "Show a bridge's state, books and guarantee", func(r remote, args []string) error {
		return ask(r, api.Get, api.BridgeAt(args[0]), nil, func(w io.Writer, s api.Bridge) { r.renderBridge(w, bridges, s) })
	})
	return group("bridge", "Look at or operate one bridge of a running instance",
		describe, resolveCommand(bridges), retryCommand(bridges, func(s api.Bridge) engine.Status { return s.Status }), createCommand(), cloneCommand(), rewindCommand(),
		orderCommand("stop", "Stop a bridge until it is started, through restarts too", renderState),
		orderCommand("start", "Start a bridge, even one that says started: false", renderState),
		orderCommand("drain", "Have a bridge or an orphan take no more, empty its journal and stop", renderDraining),
		deleteCommand("Delete a bridge with its subscription and bookkeeping",
			"discard pending messages, and leave behind what is on a broker that cannot be reached", api.BridgeAt, renderDeleted))
}

func (r remote) renderBridge(w io.Writer, kind forwarder, b api.Bridge, holding ...string) {
	s := b.Status
	fmt.Fprintf(w, "%s: %s\n", safe(s.Name), safe(string(s.State)))
	labelled(w, "detail", detail(s))
	for _, line := range warningLines(s) {
		labelled(w, "warning", line)
	}
	if s.LastError != s.Detail {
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
		labelled(w, "take", s.Guarantee.Take.End+": "+s.Guarantee.Take.Means)
		labelled(w, "hand over", s.Guarantee.HandOver.End+": "+s.Guarantee.HandOver.Means)
		labelled(w, "limits", s.Guarantee.Limits...)
	}
	labelled(w, "notes", strings.Split(s.Notes, "\n")...)
	s.Warnings = nil // they are shown above
	for _, line := range r.advise(kind, s) {
		fmt.Fprintf(w, "\n%s\n", safe(line))
	}
}

func safCommand() *cobra.Command {
	describe := asking("show NAME", "Show a destination's state, books and guarantee", func(r remote, args []string) error {
		return ask(r, api.Get, api.ImportedAt(args[0]), nil, r.renderImported)
	})
	browse, move := browseCommand(api.ImportedAt), moveCommand(api.ImportedAt)
	selectorFlag(browse)
	move.Flags().Bool("force", false, "also move messages that are in doubt, which may then be in both places")
	paused := func(s saf.Status) string {
		return cmp.Or(pausedSides(s.IncomingPaused, s.ForwardingPaused, "forwarding"), "not paused")
	}
	return group("saf", "Look at or operate one imported destination of a running instance",
		describe, browse, move, resolveCommand(importedDestinations), retryCommand(importedDestinations, withPauses),
		deleteCommand("Delete one that has left the config, with its bookkeeping", "discard the messages that it still has", api.ImportedAt, renderDeleted),
		pauseCommand("pause", "forwarding", api.ImportedAt, paused), pauseCommand("resume", "forwarding", api.ImportedAt, paused))
}

func (r remote) renderImported(w io.Writer, s saf.Status) {
	holds := fmt.Sprintf("%s and %s", counted(s.Pending, "message"), size(s.PendingBytes))
	if s.QuotaMessages > 0 {
		holds += fmt.Sprintf(", of %s and %s", counted(s.QuotaMessages, "message"), size(s.QuotaBytes))
	}
	r.renderBridge(w, importedDestinations, api.Bridge{Status: withPauses(s), Member: s.Member}, holds)
}

// withPauses adds to the detail what the state does not show.
func withPauses(s saf.Status) engine.Status {
	if s.IncomingPaused {
		s.Detail = "incoming is paused; " + s.Detail
	}
	return s.Status
}
