package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ferry/ferry/internal/app/demo"
	"github.com/ferry/ferry/internal/app/instance"
	"github.com/ferry/ferry/internal/config"
)

func runCommand() *cobra.Command {
	var one singleFlags
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run an instance from a config file, or one bridge given by --from and --to",
		Example: `  ferry run -c ferry.yaml
  ferry run --from 'amqp://localhost?queue=orders' --to 'nats://localhost?subject=orders.new' --until-empty`,
		Args: takes,
	}
	configFlag(cmd)
	single := one.flags()
	cmd.Flags().AddFlagSet(single)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var given string
		single.VisitAll(func(f *pflag.Flag) {
			if f.Changed {
				given = f.Name
			}
		})
		switch {
		case given != "" && cmd.Flags().Changed("config"):
			return usagef("--%s does not go with --config; set it in the file, or leave --config out", given)
		case given != "" && (one.from == "" || one.to == ""):
			return usagef("one bridge without a file needs both --from URL and --to URL, and --%s is for such a bridge", given)
		case given != "":
			return runSingle(cmd, one)
		}
		return runInstance(cmd)
	}
	return cmd
}

func runInstance(cmd *cobra.Command) error {
	// A file that has once been read must not give way to the defaults if it goes missing.
	hadFile := false
	load := func() (config.Config, error) {
		if hadFile = hadFile || !lacksConfig(cmd); !hadFile {
			return config.Default(), nil
		}
		return loadConfig(cmd, config.Checks{})
	}
	c, err := load()
	if err != nil {
		return err
	}
	p := newProcess(c, cmd.ErrOrStderr())
	defer p.end()
	in, err := instance.Start(p.running, c, instance.Reloading{Load: load, Level: p.level}, p.log)
	if errors.Is(err, context.Canceled) {
		return nil // it was told to stop before it could join its cluster
	} else if err != nil {
		return err
	}
	// Reloads have a goroutine of their own, so that one never holds up a stop.
	go onSignal(p.running, p.hangUps, func() {
		if _, err := in.Reload(false); err != nil {
			for line := range strings.SplitSeq(err.Error(), "\n") {
				p.log.Error("the reload was refused", "error", line)
			}
		}
	})
	<-p.running.Done()
	in.Stop(p.patient)
	return in.Close()
}

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use: "demo", Short: "Forward between two Ferries while cutting the link and killing each, and count what arrives", Args: takes,
		RunE: func(cmd *cobra.Command, _ []string) error {
			binary, err := os.Executable()
			if err != nil {
				return err
			}
			// A closed terminal or pipe must not end the demo before it has cleaned up.
			ctx, stop := interruptible(cmd, syscall.SIGHUP)
			defer stop()
			signal.Ignore(syscall.SIGPIPE)
			return demo.Run(ctx, binary, cmd.OutOrStdout(), isTerminal(cmd.OutOrStdout()))
		},
	}
}
