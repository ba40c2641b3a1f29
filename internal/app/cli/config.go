package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/app/instance"
	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/control/api"
)

const defaultFile = "ferry.yaml"

// byScheme lists the adapters for commands that have no broker of their own.
func byScheme() map[string]adapters.Adapter { return instance.Adapters(nil) }

func configFlag(cmd *cobra.Command) {
	cmd.Flags().StringP("config", "c", defaultFile, "the config `file`")
}

// loadConfig reads the file that --config names.
func loadConfig(cmd *cobra.Command, checks config.Checks) (config.Config, error) {
	path := flagText(cmd, "config")
	if path == "" {
		return config.Config{}, usagef("--config is empty; give it a file's name")
	}
	checks.Adapters = byScheme()
	return config.Load(path, checks)
}

// lacksConfig is true if no file was named and the default one is not there.
func lacksConfig(cmd *cobra.Command) bool {
	_, err := os.Lstat(defaultFile)
	return !cmd.Flags().Changed("config") && errors.Is(err, fs.ErrNotExist)
}

func storeFlags(cmd *cobra.Command) {
	configFlag(cmd)
	cmd.Flags().String("data", "", "the data `folder`, in place of a config file")
	cmd.MarkFlagsMutuallyExclusive("config", "data")
}

// findStore gives a config with the store that the storeFlags name.
func findStore(cmd *cobra.Command) (config.Config, error) {
	switch data := flagText(cmd, "data"); {
	case data != "":
		return config.Config{Data: data}, nil
	case cmd.Flags().Changed("data"):
		return config.Config{}, usagef("--data is empty; give it a folder's name")
	case lacksConfig(cmd):
		return config.Default(), nil
	}
	return loadConfig(cmd, config.Checks{})
}

func reloadCommand() *cobra.Command {
	cmd := asking("reload", "Have a running instance apply its config file as it is now", func(r remote, _ []string) error {
		err := ask(r, api.Post, "/v1/reload", api.Params{"dry_run": flagText(r.cmd, "dry-run")},
			func(w io.Writer, done api.Reloaded) { renderChanges(w, done.Changes, isOn(r.cmd, "dry-run")) })
		if mistakes, ok := errors.AsType[config.Mistakes](err); ok && isOn(r.cmd, "json") {
			return cmp.Or(show(r.cmd, reportOf(mistakes[0].File, mistakes), renderCheck), err)
		}
		return err
	})
	cmd.Flags().Bool("dry-run", false, "only say what would change")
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
