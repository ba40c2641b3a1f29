package cli

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/saf"
)

func safCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "saf", Short: "Look at or operate one imported destination of a running instance"}
	describe := asking(&cobra.Command{Use: "show NAME", Short: "Show a destination's state, books and guarantee"},
		func(cmd *cobra.Command, r remote, args []string) error {
			return ask(cmd, r, api.Get, api.ImportedAt(args[0]), nil, r.renderImported)
		})
	browse, move := browseCommand(api.ImportedAt), moveCommand(api.ImportedAt)
	selectorFlag(browse)
	move.Flags().Bool("force", false, "also move messages that are in doubt, which may then be in both places")
	paused := func(s saf.Status) string {
		return cmp.Or(pausedSides(s.IncomingPaused, s.ForwardingPaused, "forwarding"), "not paused")
	}
	cmd.AddCommand(describe, browse, move, resolveCommand(importedDestinations), retryCommand(importedDestinations, withPauses),
		deleteForwarderCommand(importedDestinations, "Delete one that has left the config, with its bookkeeping", "discard the messages that it still has"),
		pauseCommand("pause", "forwarding", api.ImportedAt, paused), pauseCommand("resume", "forwarding", api.ImportedAt, paused))
	return cmd
}

func (r remote) renderImported(w io.Writer, s saf.Status) {
	holds := fmt.Sprintf("%s and %s", counted(s.Pending, "message"), size(s.PendingBytes))
	if s.QuotaMessages > 0 {
		holds += fmt.Sprintf(", of %s and %s", counted(s.QuotaMessages, "message"), size(s.QuotaBytes))
	}
	r.renderBridge(w, importedDestinations, api.Bridge{Status: withPauses(s)}, holds)
}

// withPauses adds to the detail what the state does not show.
func withPauses(s saf.Status) engine.Status {
	if s.IncomingPaused {
		s.Detail = "incoming is paused; " + s.Detail
	}
	return s.Status
}
