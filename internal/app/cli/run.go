package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ferry/ferry/internal/app/instance"
	"github.com/ferry/ferry/internal/config"
)

func runCommand() *cobra.Command {
	var path string
	var one singleFlags
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run an instance from a config file, or one bridge given by --from and --to",
		Example: `  ferry run -c ferry.yaml
  ferry run --from 'amqp://localhost?queue=orders' --to 'nats://localhost?subject=orders.new' --until-empty`,
		Args: takes,
	}
	configFlag(cmd, &path)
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
		// A file that has once been read must not give way to the defaults if it goes missing.
		hadFile := false
		return runInstance(cmd, func() (config.Config, error) {
			if hadFile = hadFile || !lacksConfig(cmd); !hadFile {
				return config.Default(), nil
			}
			return loadConfig(path)
		})
	}
	return cmd
}

func runInstance(cmd *cobra.Command, load func() (config.Config, error)) error {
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
	// Not here, so that a reload never holds up a stop.
	go p.onHangUp(func() {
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
