package engine

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/store/schema"
	"github.com/ferry/ferry/internal/wire/selector"
	"github.com/ferry/ferry/qos"
)

// A bridge with routes reads its source once, and hands each message to the routes that select it. Each route
// is a bridge of its own, with its journal, level, proof and books. They meet at a crossing.

// The schemes of the two ends that meet there. No URL can have them.
const routesScheme, bridgeScheme = "routes", "bridge"

const maxRoutes = 256

// Route is one of a bridge's targets.
type Route struct {
	Name string
	// Selector is empty for all messages. It sees them after the bridge's own Transform.
	Selector string
	// Config is what NewRoute has given, with a Target. It runs once it has been added to the engine.
	Config Config `json:"-"`
}

// NewRoute gives a route of c that has c's level, batches, buffer and retries, and as yet no Target.
func NewRoute(c Config, name string, byScheme map[string]adapters.Adapter) Config {
	source, _ := c.DescribeSource(byScheme) // c's own mistakes tell of it
	r := Defaults()
	r.Name, r.Source = c.Name+schema.Route+name, adapters.Endpoint{Scheme: bridgeScheme, Path: c.Name, Params: map[string]string{
		"source": c.sourceName(), "level": max(c.QoS, source.Best).String(),
	}}
	r.QoS, r.AllowDegradation, r.InDoubt, r.OnExpiry, r.MaxHops = c.QoS, c.AllowDegradation, c.InDoubt, c.OnExpiry, c.MaxHops
	r.Batch, r.BufferBytes, r.LogMessages = c.Batch, c.BufferBytes, c.LogMessages
	r.MaxIdle, r.TransactionTimeout, r.Reconnect = c.MaxIdle, c.TransactionTimeout, c.Reconnect
	return r
}

// WithRoutes gives c with these in place of a target. What only they need is theirs from then on.
func WithRoutes(c Config, routes ...Route) Config {
	names := make([]string, len(routes))
	for i, r := range routes {
		names[i] = r.Name
	}
	// Sorted, so that a file and a stored definition give the same.
	c.Routes = slices.SortedFunc(slices.Values(routes), func(a, b Route) int { return strings.Compare(a.Name, b.Name) })
	c.Target, c.BufferBytes, c.Batch.Interval = adapters.Endpoint{Scheme: routesScheme, Path: strings.Join(slices.Sorted(slices.Values(names)), ",")}, 0, 0
	return c
}

func (c Config) hasRoutes() bool { return c.Target.Scheme == routesScheme }
func (c Config) isRoute() bool   { return c.Source.Scheme == bridgeScheme }

// The first letter tells a route from a part of a distributed destination.
var routeName = regexp.MustCompile(`^\pL[\pL\pM\pN._-]{0,49}$`)

// CheckRouteName says why a route cannot have this name.
func CheckRouteName(name string) error {
	if !routeName.MatchString(name) {
		return errors.New(`a route's name is up to 50 letters, digits, ".", "_" and "-", and begins with a letter`)
	}
	return nil
}

// branch is a Route as its bridge sees it.
type branch struct {
	// journal is the route's name as a bridge.
	journal  string
	selector *selector.Selector
}

func (c Config) branches() (all []branch, err error) {
	if c.hasRoutes() != (len(c.Routes) > 0) || len(c.Routes) > maxRoutes {
		return nil, fmt.Errorf("a bridge has a target, or from 1 to %d routes", maxRoutes)
	}
	for _, r := range c.Routes {
		s, mistake := selector.Parse(r.Selector)
		all, err = append(all, branch{c.Name + schema.Route + r.Name, s}), errors.Join(err, mistake, CheckRouteName(r.Name))
	}
	return all, err
}

func anyWants(branches []branch, m *message.Message) bool {
	return slices.ContainsFunc(branches, func(b branch) bool { return b.selector.Matches(m) })
}

const unroutedDetail = "no route selects it"

// routeCaps are those of a route's source: it can keep no more than its bridge takes with.
func routeCaps(from adapters.Endpoint, level qos.Level) adapters.SourceCaps {
	caps := qos.Caps{Name: "bridge " + from.Path, Best: level, Means: "the numbers that it has taken are stored with each batch"}
	if level != qos.ExactlyOnce {
		caps.Means, caps.Obstacle = "", "the bridge takes at that level from its own source"
	}
	return adapters.SourceCaps{Caps: caps, Uncounted: true}
}

func fanOutCaps() adapters.TargetCaps {
	return adapters.TargetCaps{Caps: qos.Caps{Name: "its routes", Means: "each route stores which messages it has"}}
}

// onlyAddsOrRemovesRoutes compares two targets. Each route knows what it has, whichever others come or go. But where
// one goes and another comes, that may be the same under a new name.
func onlyAddsOrRemovesRoutes(before, after string) bool {
	a, hadRoutes := strings.CutPrefix(before, routesScheme+":")
	b, hasRoutes := strings.CutPrefix(after, routesScheme+":")
	old, present := strings.Split(a, ","), strings.Split(b, ",")
	both := slices.Compact(slices.Sorted(slices.Values(slices.Concat(old, present))))
	return hadRoutes && hasRoutes && len(both) == max(len(old), len(present))
}
