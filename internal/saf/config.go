package saf

import (
	"errors"
	"strings"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/store/schema"
	"github.com/ferry/ferry/internal/wire/transform"
	"github.com/ferry/ferry/qos"
)

// Config defines an imported destination. Start from Defaults.
type Config struct {
	// Name is that of the queue which clients send to.
	Name   string
	Target adapters.Endpoint
	// Queue has the quota, the time to live and the like. Its OnExpiry may be Forward.
	Queue queues.Settings

	QoS qos.Level
	// NonPersistentQoS is for a Transient message whose fate the target cannot
	// tell. It counts only where it is weaker than QoS.
	NonPersistentQoS qos.Level
	AllowDegradation bool
	InDoubt          engine.Decision
	// Window is how many messages are sent at once, and how long one may wait for others.
	Window struct {
		Size     int
		Interval time.Duration
	}
	// Retry gives the delays that follow the first, immediate retry: Base, and
	// then Multiplier times the last, up to Max.
	Retry struct {
		Base, Max  time.Duration
		Multiplier float64
	}
	RateLimit engine.RateLimit
	// ReplyTo replaces the reply address of every message that has one.
	ReplyTo string
	// Transform and LogMessages are as for a bridge.
	Transform   []transform.Step `json:",omitempty"`
	LogMessages []string         `json:",omitempty"`
	Notes       string
}

// Defaults is an imported destination with no name and no target.
func Defaults() Config {
	c := Config{Queue: queues.Defaults(), NonPersistentQoS: qos.AtMostOnce, InDoubt: engine.Hold}
	c.Queue.SendOnly, c.Window.Size = true, 1000
	c.Retry.Base, c.Retry.Max, c.Retry.Multiplier = 20*time.Second, 3*time.Minute, 1
	return c
}

// Bridge describes the bridge that forwards for c, so that its Plan and Probe can say
// which guarantee holds. Only an Agent can run it.
func (c Config) Bridge() engine.Config { return c.bridge(false) }

func (c Config) bridge(moving bool) engine.Config {
	b := engine.Defaults()
	b.Name, b.Source, b.Target = schema.Imported+c.Name, localEndpoint(queues.Queue(c.Name)), c.Target
	b.QoS, b.AllowDegradation, b.InDoubt = c.QoS, c.AllowDegradation, c.InDoubt
	b.Batch.Size, b.Batch.Interval = c.Window.Size, c.Window.Interval
	b.Reconnect = engine.Reconnect{Min: c.Retry.Base, Max: c.Retry.Max, Multiplier: c.Retry.Multiplier}
	b.RateLimit, b.ReplyTo, b.Notes = c.RateLimit, c.ReplyTo, c.Notes
	b.Transform, b.LogMessages = c.Transform, c.LogMessages
	return engine.WithPolicy(b, engine.SourcePolicy{TransientQoS: c.NonPersistentQoS, Moving: moving})
}

func localEndpoint(d queues.Destination) adapters.Endpoint {
	kind, name, _ := strings.Cut(d.String(), ":")
	return adapters.Endpoint{Scheme: kind, Path: name}
}

// ownKeys renames a bridge's keys to those of an imported destination.
var ownKeys = strings.NewReplacer(
	"batch.", "window.", "reconnect.min", "retry.base", "reconnect.", "retry.", "a bridge's name is up to 100", "the name is up to 96",
)

// Mistakes lists all that is wrong with c and can be seen without connecting. The
// adapters are by URL scheme.
func (c Config) Mistakes(byScheme map[string]adapters.Adapter) (mistakes []engine.Mistake) {
	note := func(key, problem string) {
		mistakes = append(mistakes, engine.Mistake{Key: key, Err: errors.New(problem)})
	}
	for _, m := range c.Bridge().Mistakes(byScheme) {
		if m.Key != "source" { // the queue's name is checked below
			note(ownKeys.Replace(m.Key), ownKeys.Replace(m.Err.Error()))
		}
	}
	for _, m := range c.Queue.Mistakes(queues.Queue(c.Name)) {
		if m.Key == "" {
			m.Key = "name"
		}
		note(m.Key, m.Problem)
	}
	if c.Retry.Multiplier == 0 {
		note("retry.multiplier", "must be from 1 to 100")
	}
	if c.NonPersistentQoS < qos.ExactlyOnce || c.NonPersistentQoS > qos.AtMostOnce {
		note("non_persistent_qos", "must be exactly-once, duplicate-okay or at-most-once")
	}
	return mistakes
}
