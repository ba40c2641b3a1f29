package cli

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/internal/api"
	"github.com/ferry/ferry/internal/config"
)

// remote is what a command needs to ask a running instance and show the answer.
type remote struct {
	*api.Client
	asJSON bool
	// flag is the --server to repeat in a command that is suggested, or empty.
	flag string
}

// asking makes cmd one that talks to an instance.
func asking(cmd *cobra.Command, run func(cmd *cobra.Command, r remote, args []string) error) *cobra.Command {
	var r remote
	var server string
	usual := "http://" + config.Default().Listen.HTTP
	cmd.Flags().StringVar(&server, "server", "", "the instance's `URL` (default: $FERRY_SERVER, or "+usual+")")
	jsonFlag(cmd, &r.asJSON)
	cmd.Args = takes
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		origin := "--server"
		if cmd.Flags().Changed("server") {
			r.flag = " --server " + safe(server)
		} else {
			origin, server = "FERRY_SERVER", cmp.Or(os.Getenv("FERRY_SERVER"), usual)
		}
		if r.Client, err = api.NewClient(server); err != nil {
			return usagef("%s: %w", origin, err)
		}
		return run(cmd, r, args)
	}
	return cmd
}
