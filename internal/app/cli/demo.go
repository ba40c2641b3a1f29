package cli

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/internal/app/demo"
)

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use: "demo", Short: "Forward between two Ferries while cutting the link and killing each, and count what arrives", Args: takes,
		RunE: func(cmd *cobra.Command, _ []string) error {
			binary, err := os.Executable()
			if err != nil {
				return err
			}
			// A closed terminal or pipe must not end the demo before it has cleaned up.
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			signal.Ignore(syscall.SIGPIPE)
			return demo.Run(ctx, binary, cmd.OutOrStdout(), isTerminal(cmd.OutOrStdout()))
		},
	}
}
