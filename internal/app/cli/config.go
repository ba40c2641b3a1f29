package cli

import (
	"errors"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/app/instance"
	"github.com/ferry/ferry/internal/config"
)

const defaultFile = "ferry.yaml"

// byScheme lists the adapters for commands that have no broker of their own.
func byScheme() map[string]adapters.Adapter { return instance.Adapters(nil) }

func configFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVarP(path, "config", "c", defaultFile, "the config `file`")
}

func loadConfig(path string) (config.Config, error) {
	return loadChecked(path, config.Checks{Adapters: byScheme()})
}

func loadChecked(path string, checks config.Checks) (config.Config, error) {
	if path == "" {
		return config.Config{}, usagef("--config is empty; give it a file's name")
	}
	return config.Load(path, checks)
}

// lacksConfig is true if no file was named and the default one is not there.
func lacksConfig(cmd *cobra.Command) bool {
	_, err := os.Lstat(defaultFile)
	return !cmd.Flags().Changed("config") && errors.Is(err, fs.ErrNotExist)
}

// storeFlags adds --config and --data, and gives what finds their store.
func storeFlags(cmd *cobra.Command) func() (config.Config, error) {
	var path string
	configFlag(cmd, &path)
	data := cmd.Flags().String("data", "", "the data `folder`, in place of a config file")
	cmd.MarkFlagsMutuallyExclusive("config", "data")
	return func() (config.Config, error) {
		switch {
		case cmd.Flags().Changed("data") && *data == "":
			return config.Config{}, usagef("--data is empty; give it a folder's name")
		case *data != "":
			return config.Config{Data: *data}, nil
		case lacksConfig(cmd):
			return config.Default(), nil
		}
		return loadConfig(path)
	}
}
