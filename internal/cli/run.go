package cli

import (
	"errors"
	"fmt"
	"net"
	"net/http"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/server"
)

func runCommand() *cobra.Command {
	var path string
	var one singleFlags
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the bridges of a config file, or one bridge given by --from and --to",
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
		case lacksConfig(cmd):
			return runInstance(cmd, config.Default())
		}
		c, err := loadConfig(path)
		if err != nil {
			return err
		}
		return runInstance(cmd, c)
	}
	return cmd
}

func runInstance(cmd *cobra.Command, c config.Config) (err error) {
	// The store comes first: a second start with the same file should hear of
	// the first, and not of a busy port.
	in, err := openInstance(c, cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, in.close()) }()

	routes := server.New(server.Parts{Store: in.store, Engine: in.engine, Log: in.log})
	type port struct {
		key, address string
		handler      http.Handler
		listener     net.Listener
	}
	ports := []*port{{key: "http", address: c.Listen.HTTP, handler: routes.API()}}
	if c.Listen.Health != "" {
		ports = append(ports, &port{key: "health", address: c.Listen.Health, handler: routes.Health()})
	}
	for _, p := range ports {
		if p.listener, err = net.Listen("tcp", p.address); err != nil {
			return fmt.Errorf("%w; stop what uses that port, or set listen.%s to another address", err, p.key)
		}
		defer p.listener.Close()
	}
	for _, b := range c.Bridges {
		if _, err := in.engine.Add(b); err != nil {
			return err
		}
	}
	in.warnOfOrphans("")
	started := []any{"name", in.store.Name(), "data", c.Data, "bridges", len(c.Bridges)}
	for _, p := range ports {
		defer server.Serve(p.listener, p.handler, in.log)()
		started = append(started, p.key, p.listener.Addr().String())
	}
	in.log.Info("started", started...)

	for s := range in.signals {
		if in.endsRun(s) {
			break
		}
	}
	routes.SetStopping()
	in.stop()
	return nil
}
