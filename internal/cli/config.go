package cli

import (
	"errors"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/internal/config"
)

const defaultFile = "ferry.yaml"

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
