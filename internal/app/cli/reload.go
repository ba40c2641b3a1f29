package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/control/api"
)

func reloadCommand() *cobra.Command {
	var dryRun bool
	cmd := asking(&cobra.Command{Use: "reload", Short: "Have a running instance apply its config file as it is now"},
		func(cmd *cobra.Command, r remote, _ []string) error {
			err := ask(cmd, r, api.Post, "/v1/reload", api.Params{"dry_run": strconv.FormatBool(dryRun)},
				func(w io.Writer, done api.Reloaded) { renderChanges(w, done.Changes, dryRun) })
			if mistakes, ok := errors.AsType[config.Mistakes](err); ok && r.asJSON {
				return cmp.Or(show(cmd, true, reportOf(mistakes[0].File, mistakes), renderCheck), err)
			}
			return err
		})
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only say what would change")
	return cmd
}

func renderChanges(w io.Writer, changes []api.Change, dryRun bool) {
	t, restart := newTable(w), false
	for _, change := range changes {
		t.row(string(change.Action), change.What)
		restart = restart || change.Action == api.RestartNeeded
	}
	t.Flush()
	switch {
	case len(changes) == 0:
		fmt.Fprintln(w, "no changes")
	case dryRun:
		fmt.Fprintln(w, "this was a dry run; nothing has changed")
	case restart:
		fmt.Fprintln(w, "reloaded, apart from what needs a restart")
	default:
		fmt.Fprintln(w, "reloaded")
	}
}
