// Package cli is the ferry command.
package cli

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/internal/base/release"
	"github.com/ferry/ferry/internal/base/spelling"
	"github.com/ferry/ferry/internal/config"
)

// The exit statuses.
const (
	exitDone = iota
	exitFailed
	exitUsage
)

// usageError is a mistake in the command line or the config.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Main runs a command line, and gives its exit status.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use: "ferry", Short: "Ferry moves messages between brokers, exactly once and in order",
		Version: release.Version(), SilenceErrors: true, SilenceUsage: true,
	}
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.AddCommand(runCommand(), checkCommand(), statusCommand(), bridgeCommand(), deadCommand(), sendCommand(), receiveCommand(), versionCommand())
	root.AddCommand(reloadCommand(), demoCommand(), resetIdentityCommand())
	root.AddCommand(queueCommand(), subscriptionCommand(), safCommand(), clusterCommand(), findCommand())
	root.AddCommand(importCommand(), backupCommand(), restoreCommand(), storeCommand())
	root.InitDefaultCompletionCmd()
	understood := false
	prepare(root, &understood)

	cmd, err := root.ExecuteC()
	var mistakes config.Mistakes
	switch {
	case err == nil:
		return exitDone
	case !understood:
		// Cobra quotes the argument that it objects to, which may hold a password.
		fmt.Fprintf(stderr, "ferry: %s\nSee \"%s --help\".\n", safe(login.ReplaceAllString(err.Error(), ":***@")), cmd.CommandPath())
		return exitUsage
	case errors.As(err, &mistakes):
		for _, mistake := range mistakes {
			fmt.Fprintln(stderr, safe(mistake.String()))
		}
		if _, note, found := strings.Cut(err.Error(), mistakes.Error()+"\n"); found {
			fmt.Fprintln(stderr, "ferry:", safe(note))
		}
		return exitUsage
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		fmt.Fprintln(stderr, "ferry:", safe(line))
	}
	if errors.As(err, new(usageError)) {
		return exitUsage
	}
	return exitFailed
}

var login = regexp.MustCompile(`(?s):/.*@`)

// group is a command that only holds others.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short}
	cmd.AddCommand(commands...)
	return cmd
}

// prepare has every command note that its command line was understood, which
// tells cobra's errors from the command's own. It also makes a group refuse an
// unknown command, where cobra would show help and succeed.
func prepare(cmd *cobra.Command, understood *bool) {
	var names []string
	for _, sub := range cmd.Commands() {
		prepare(sub, understood)
		names = append(names, sub.Name())
	}
	run := cmd.RunE
	if run == nil {
		run = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		cmd.Args = func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("unknown command %q; %s", args[0], spelling.Suggest(args[0], names))
			}
			return nil
		}
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		*understood = true
		return run(cmd, args)
	}
}

type version struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "version", Short: "Print Ferry's version", Args: takes,
		RunE: func(cmd *cobra.Command, _ []string) error {
			v := version{Version: release.Version(), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
			return show(cmd, v, func(w io.Writer, v version) { fmt.Fprintln(w, "ferry", v.Version, v.Go, v.Platform) })
		},
	}
	jsonFlag(cmd)
	return cmd
}
