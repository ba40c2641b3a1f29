// Package instance puts a running Ferry together from its config, and takes it
// apart in the right order.
package instance

import (
	"errors"
	"log/slog"
	"time"

	"github.com/ferry/ferry/bridge"
	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/saf"
	"github.com/ferry/ferry/storage"
)

// Instance is a store with all that uses it. One goroutine stops and closes it.
type Instance struct {
	Store  *storage.Store
	Engine *bridge.Engine

	config config.Config
	log    *slog.Logger
	// broker is nil for a single bridge that needs none, and agent for any single bridge.
	broker *broker.Broker
	agent  *saf.Agent

	// dismissals each end the work of one kind of client, and hangUps close the
	// listeners that outlast them.
	dismissals, hangUps []func()
	requests            requests
	// stopped is nil until Stop is called, and closes when every bridge has stopped.
	stopped  chan struct{}
	deadline time.Time
}

// Start runs all that c defines.
func Start(c config.Config, log *slog.Logger) (*Instance, error) {
	// The store comes first: a second start with the same file should hear of
	// the first, and not of a busy port.
	in, err := open(c, log, true)
	if err != nil {
		return nil, err
	}
	if err := in.start(); err != nil {
		in.config.Shutdown.DrainAll = false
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
	in.WarnOfOrphans("")
	in.serve(ports)
	c := in.config
	in.log.Info("started", append([]any{"name", in.Store.Name(), "data", c.Data, "bridges", len(c.Bridges), "saf", len(c.Imported), "tls", c.Listen.TLS.Cert != ""}, ports.attributes()...)...)
	return nil
}

func (in *Instance) forward() (err error) {
	if in.agent, err = saf.NewAgent(in.Store, in.broker, in.Engine, in.log); err != nil {
		return err
	}
	for _, imported := range in.config.Imported {
		if err := in.agent.Add(imported); err != nil {
			return err
		}
	}
	for _, b := range in.config.Bridges {
		if _, err := in.Engine.Add(b); err != nil {
			return err
		}
	}
	return nil
}

// OpenFor opens what one bridge needs, which the caller adds to the Engine. Nothing
// listens, and whatever else the store holds stays as it is.
func OpenFor(b bridge.Config, c config.Config, log *slog.Logger) (*Instance, error) {
	c.Broker = Undisturbed()
	if d, isLocal := config.Local(b.Source); isLocal {
		c.Broker.Destinations[d] = broker.Defaults()
	}
	if d, isLocal := config.Local(b.Target); isLocal {
		c.Broker.Destinations[d] = broker.Defaults()
	}
	return open(c, log, len(c.Broker.Destinations) > 0)
}

// Undisturbed are the options for a broker that is opened without its config. The
// settings of its destinations are unknown, so their expired messages are kept for a
// run that knows what to do with them.
func Undisturbed() broker.Options {
	kept := broker.Defaults()
	kept.SendOnly, kept.OnExpiry = true, broker.Forward
	return broker.Options{Destinations: map[broker.Destination]broker.Settings{}, QueueDefaults: &kept, TopicDefaults: &kept}
}

func open(c config.Config, log *slog.Logger, withBroker bool) (*Instance, error) {
	s, err := storage.Open(c.Data, storage.Options{
		Name: c.Name, QuotaMessages: c.Quota.Messages, QuotaBytes: c.Quota.Bytes, MinFree: c.MinFree,
	})
	if err != nil {
		return nil, err
	}
	in := &Instance{Store: s, config: c, log: log}
	if withBroker {
		c.Broker.Logger = log
		in.broker, err = broker.Open(s, c.Broker)
	}
	if err == nil {
		in.Engine, err = bridge.NewEngine(s, bridge.Options{Adapters: Adapters(in.broker), Memory: c.Memory, Workers: c.Workers, Logger: log})
	}
	if err != nil {
		return nil, errors.Join(err, in.closeStore())
	}
	return in, nil
}

func (in *Instance) closeStore() (err error) {
	if in.broker != nil {
		err = in.broker.Close()
	}
	return errors.Join(err, in.Store.Close())
}
