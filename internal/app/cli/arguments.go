package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func flagText(cmd *cobra.Command, name string) string { return cmd.Flag(name).Value.String() }

func isOn(cmd *cobra.Command, name string) bool { return flagText(cmd, name) == "true" }

// takes accepts the arguments that a command's Use line names. Those in
// brackets are optional.
func takes(cmd *cobra.Command, args []string) error {
	names := strings.Fields(cmd.Use)[1:]
	switch {
	case len(args) > len(names):
		return fmt.Errorf("unexpected argument %q; %s", args[len(names)], placeFor(cmd, args[len(names)], names))
	case len(args) < len(names) && !strings.HasPrefix(names[len(args)], "["):
		return fmt.Errorf("%s is missing", names[len(args)])
	}
	return nil
}

// placeFor says where an argument belongs that has no place among names.
func placeFor(cmd *cobra.Command, arg string, names []string) string {
	lacks := func(flag string) bool { return cmd.Flag(flag) != nil && !cmd.Flag(flag).Changed }
	var aSwitch string
	hasText := len(names) > 0
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if f.Value.Type() == "bool" {
			aSwitch = f.Name
		} else if f.Name != "config" && f.Name != "server" {
			hasText = true
		}
	})
	_, notBoolean := strconv.ParseBool(arg)
	file, missing := os.Stat(arg)
	scheme, _, isEndpoint := strings.Cut(strings.ToLower(arg), ":")
	isEndpoint = isEndpoint && byScheme()[scheme] != nil
	switch {
	case aSwitch != "" && notBoolean == nil:
		return fmt.Sprintf("write --%s alone, or --%[1]s=%s", aSwitch, arg)
	case lacks("server") && (scheme == "http" || scheme == "https"):
		return "give the instance as --server URL"
	case isEndpoint && (lacks("from") || lacks("to")) && cmd.Flag("from") != nil:
		return "give a bridge's ends as --from URL --to URL"
	case isEndpoint && lacks("to"):
		return "give the destination as --to " + quoted(arg)
	case lacks("data") && missing == nil && file.IsDir():
		return "give a data folder as --data " + quoted(arg)
	case lacks("config") && (slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(arg))) || missing == nil && len(names) == 0):
		return "give the config file as -c " + quoted(arg)
	case hasText:
		return "put quotes around a value that has spaces"
	}
	return cmd.CommandPath() + " takes only flags"
}
