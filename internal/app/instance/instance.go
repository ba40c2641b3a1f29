// Package instance puts a running Ferry together from its config, and takes it
// apart in the right order.
package instance

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/base/budget"
	"github.com/ferry/ferry/internal/client/access"
	"github.com/ferry/ferry/internal/cluster"
	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/control/identity"
	"github.com/ferry/ferry/internal/control/roster"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/queues/provider"
	"github.com/ferry/ferry/internal/saf"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/deadletter"
	"github.com/ferry/ferry/internal/store/sqlite"
)

// Instance is a store with all that uses it. One goroutine stops and closes it.
type Instance struct {
	Store  *store.DB
	Engine *engine.Engine

	// first is the config that it started with, and config the latest.
	first  config.Config
	config atomic.Pointer[config.Config]
	log    *slog.Logger
	budget *budget.Budget
	spans  tracing
	// broker is nil for a single bridge that needs none, and agent for any single bridge.
	broker provider.Broker
	// One of these is behind broker.
	own     *queues.Broker
	member  *cluster.Member
	agent   *saf.Agent
	remover *deadletter.Remover

	// These are not for a single bridge.
	roster *roster.Roster
	users  *access.Users
	// secure is nil unless the listeners have TLS.
	secure    *tls.Config
	reloading Reloading
	reloads   sync.Mutex // held through a reload

	// dismissals each end the work of one kind of client, and hangUps close the
	// listeners that outlast them.
	dismissals, hangUps []func()
	requests            requests
	// stopped is nil until Stop is called, and closes when every bridge has stopped.
	stopped  chan struct{}
	deadline time.Time
}

// Start runs all that c and the store define. The context ends a wait to join a cluster.
func Start(ctx context.Context, c config.Config, reloading Reloading, log *slog.Logger) (*Instance, error) {
	// The store comes first: a second start with the same file should hear of
	// the first, and not of a busy port.
	in, err := openStore(ctx, c, log)
	if err != nil {
		return nil, err
	}
	in.reloading, in.users = reloading, access.NewUsers(c.Users, log)
	if in.roster, err = roster.Open(in.Store, c, Adapters(nil), log); err == nil {
		err = in.openParts(in.roster.Destinations(), true)
	}
	if err != nil {
		return nil, errors.Join(err, in.closeStore())
	}
	if err := in.start(); err != nil {
		c.Shutdown.DrainAll = false
		in.config.Store(&c)
		return nil, errors.Join(err, in.Close())
	}
	return in, nil
}

func (in *Instance) start() (err error) {
	ports, err := in.listen()
	if err != nil {
		return err
	}
	if err := in.forward(); err != nil {
		ports.close()
		return err
	}
	in.serve(ports)
	in.WarnOfOrphans("")
	c := in.first
	where := []any{"name", in.Store.Name(), "data", c.Data}
	if in.member != nil {
		where = []any{"name", c.Name, "cluster", in.member.Cluster, "store", c.Cluster.String()}
	}
	in.log.Info("started", slices.Concat(where, []any{"bridges", len(c.Bridges), "saf", len(c.Imported), "tls", c.Listen.TLS.Cert != ""}, ports.attributes())...)
	return nil
}

func (in *Instance) forward() (err error) {
	if in.agent, err = saf.NewAgent(in.Store, in.broker, in.Engine); err != nil {
		return err
	}
	parts := roster.Parts{Broker: in.broker, Engine: in.Engine, Agent: in.agent}
	if in.member != nil {
		parts.Edited = func() { in.member.Revised(true) }
	}
	return in.roster.Start(parts)
}

// OpenFor opens what one bridge needs, which the caller adds to the Engine. Nothing
// listens, and whatever else the store holds stays as it is.
func OpenFor(b engine.Config, c config.Config, log *slog.Logger) (*Instance, error) {
	c.Broker = identity.Undisturbed()
	for _, end := range []adapters.Endpoint{b.Source, b.Target} {
		if d, isLocal := config.Local(end); isLocal {
			c.Broker.Destinations[d] = queues.Defaults()
		}
	}
	in, err := openStore(context.Background(), c, log)
	if err != nil {
		return nil, err
	}
	if err := in.openParts(c.Broker, len(c.Broker.Destinations) > 0); err != nil {
		return nil, errors.Join(err, in.closeStore())
	}
	return in, nil
}

func openStore(ctx context.Context, c config.Config, log *slog.Logger) (in *Instance, err error) {
	in = &Instance{first: c, log: log, budget: budget.New(c.Memory)}
	in.config.Store(&c)
	if in.spans, err = startTracing(ctx, log); err != nil {
		return nil, err
	}
	if c.Cluster == nil {
		in.Store, err = sqlite.OpenDB(c.Data, sqlite.Options{
			Name: c.Name, QuotaMessages: c.Quota.Messages, QuotaBytes: c.Quota.Bytes, MinFree: c.MinFree, Logger: log,
		})
	} else if in.member, err = in.join(ctx); err == nil {
		in.Store = in.member.Store()
	}
	if err != nil {
		in.spans.stop()
	}
	return in, err
}

func (in *Instance) openParts(options queues.Options, withBroker bool) (err error) {
	// Even if nothing is to be removed: its tally gives room back to the quota.
	in.remover, err = deadletter.OpenRemover(in.Store)
	if in.member != nil {
		in.broker = in.member.Broker()
	} else if err == nil && withBroker {
		options.Logger = in.log
		in.own, err = queues.Open(in.Store, options)
		in.broker = provider.Of(in.own)
	}
	if err == nil {
		c := in.first
		in.Engine, err = engine.NewEngine(in.Store, engine.Options{
			Adapters: Adapters(in.broker), Budget: in.budget, Workers: c.Workers, Logger: in.log, Tracer: in.spans.tracer,
		})
	}
	return err
}

func (in *Instance) closeStore() (err error) {
	// Last, so that a slow collector keeps no lock or lease from the next Ferry.
	defer in.spans.stop()
	if in.roster != nil {
		in.roster.Close()
	}
	if in.member != nil {
		return in.member.Close()
	}
	if in.own != nil {
		err = in.own.Close()
	}
	return errors.Join(err, in.Store.Close())
}
