package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/base/spelling"
	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/qos"
)

// direct is the use of an endpoint by send or receive, with no bridge or store.
type direct struct {
	adapter adapters.Adapter
	link    adapters.Link
}

func newDirect(cmd *cobra.Command, urlOrName string) (direct, error) {
	endpoint, err := findEndpoint(cmd, urlOrName)
	if err != nil {
		return direct{}, err
	}
	known := byScheme()
	adapter, found := known[endpoint.Scheme]
	instanceFlags := slices.DeleteFunc([]string{"server", "ca", "cert", "key"}, func(name string) bool { return !cmd.Flags().Changed(name) })
	switch {
	case endpoint.Scheme == "queue" || endpoint.Scheme == "topic":
		if adapter, err = newThroughInstance(cmd, endpoint); err != nil {
			return direct{}, err
		}
	case len(instanceFlags) > 0:
		return direct{}, usagef("--%s is for queue:NAME and topic:NAME; a URL names its own server, and an endpoint in the config file brings its certificates", instanceFlags[0])
	case !found:
		return direct{}, usagef("there is no adapter for %q; %s", endpoint.Scheme, spelling.Suggest(endpoint.Scheme, slices.Sorted(maps.Keys(known))))
	}
	if cmd.Flags().Changed("subscription") && endpoint.Scheme != "topic" {
		return direct{}, usagef("--subscription is for topic:NAME")
	}
	// A name of its own disturbs no bridge, and no other run of this command.
	name := "ferry." + cmd.Name() + "." + strings.ToLower(rand.Text()[:12])
	return direct{adapter: adapter, link: adapters.Link{
		Endpoint: endpoint, Name: name, Subscription: name, Timeout: engine.Defaults().TransactionTimeout,
		Warn: func(text string) { fmt.Fprintln(cmd.ErrOrStderr(), "ferry: warning:", safe(text)) },
	}}, nil
}

// findEndpoint reads a URL, or looks a name up in the config file.
func findEndpoint(cmd *cobra.Command, urlOrName string) (adapters.Endpoint, error) {
	if strings.ContainsAny(urlOrName, ":/@=") || lacksConfig(cmd) {
		endpoint, err := adapters.ParseEndpoint(urlOrName)
		if err != nil {
			return endpoint, usageError{err}
		}
		isFerry := endpoint.Scheme == "ferry" || endpoint.Scheme == "ferrys"
		if login := &endpoint.Login; isFerry && login.User == "" && !login.Password.IsSet() {
			login.Token = adapters.SecretText(strings.TrimSpace(os.Getenv("FERRY_TOKEN")))
		}
		return endpoint, nil
	}
	c, err := loadConfig(cmd, config.Checks{})
	if err != nil {
		return adapters.Endpoint{}, err
	}
	endpoint, defined := c.Endpoints[urlOrName]
	if !defined {
		return endpoint, usagef("%q is no URL, no queue:NAME and no endpoint of the config; %s", urlOrName, spelling.Suggest(urlOrName, slices.Sorted(maps.Keys(c.Endpoints))))
	}
	return endpoint, nil
}

// checkpoint asks for duplicate-okay, which leaves no bookkeeping on a broker.
func (d direct) checkpoint(caps qos.Caps) adapters.Checkpoint {
	return adapters.Checkpoint{Level: max(qos.DuplicateOkay, caps.Best), Journal: d.link.Name}
}

// timed bounds one exchange with the broker.
func (d direct) timed(ctx context.Context, exchange func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, d.link.Timeout)
	defer cancel()
	err := exchange(ctx)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("no answer within %s: %w", d.link.Timeout, err)
	}
	return err
}
