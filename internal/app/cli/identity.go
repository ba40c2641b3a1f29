package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/control/identity"
)

func resetIdentityCommand() *cobra.Command {
	var name, pending string
	cmd := &cobra.Command{
		Use: "reset-identity", Short: "Make a Ferry of its own out of a data folder that was copied", Args: takes,
		Example: "  ferry reset-identity --data copy --name store-18 --pending discard",
	}
	storeFlags(cmd)
	cmd.Flags().StringVar(&name, "name", "", "the copy's `name` (default: the config's, or the old one with a random ending)")
	cmd.Flags().StringVar(&pending, "pending", "", "the `fate` of the messages that the original holds too: keep or discard")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		fate, err := choose(pending, identity.Keep, identity.Discard)
		if err != nil {
			return usagef("--pending: %w", err)
		}
		if err := config.CheckName(name); err != nil {
			return usagef("--name: %w", err)
		}
		c, err := findStore(cmd)
		path := flagText(cmd, "config")
		switch {
		case err != nil:
			return err
		case c.Cluster != nil:
			return usagef("%s has store.url, and reset-identity is only for a data folder; to make a cluster of a copy, reset its folder first, then back that up and restore it", path)
		case c.Name != "" && name != "" && c.Name != name:
			return usagef("%s says name: %s, which would replace %s at the next start; change it there", path, c.Name, name)
		}
		outcome, err := identity.Reset(cmd.Context(), c.Data, cmp.Or(name, c.Name), fate)
		switch {
		case errors.Is(err, identity.ErrSameName) && c.Name != "":
			return usagef("%w; change name in %s, or remove it there", err, path)
		case errors.Is(err, identity.ErrSameName):
			return usagef("%w; give another with --name", err)
		case errors.Is(err, identity.ErrUndecided):
			return usagef("%w:\n%snothing was reset; run the same command again with one of these:\n%s", err, listHoldings(outcome), pendingChoices)
		case err == nil:
			renderReset(cmd.OutOrStdout(), outcome, fate)
		}
		return err
	}
	return cmd
}

const pendingChoices = `  --pending discard  leave them to the original; if that is gone, they are lost
  --pending keep     deliver them from the copy; what the original delivers too arrives twice`

func listHoldings(o identity.Outcome) string {
	var list strings.Builder
	for _, h := range o.Holdings {
		fmt.Fprintf(&list, "  %s: %s\n", safe(h.Place), counted(h.Messages, "message"))
	}
	return list.String()
}

func renderReset(w io.Writer, o identity.Outcome, fate identity.Fate) {
	fmt.Fprintf(w, "the copy of %s is now %s; its config must have this name, or none\n", safe(o.OldName), safe(o.NewName))
	if len(o.Holdings) > 0 {
		fmt.Fprintf(w, "%s:\n%s", map[identity.Fate]string{identity.Keep: "kept", identity.Discard: "discarded"}[fate], listHoldings(o))
	}
	for _, subscription := range o.Stranded {
		fmt.Fprintf(w, "to go on from its messages, give the bridge that read it the key subscription: %s\n", safe(subscription))
	}
}
