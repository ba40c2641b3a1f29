package roster

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/base/spelling"
	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/saf"
	"github.com/ferry/ferry/internal/store/schema"
)

// Statuses describes every bridge, by name. CountSources completes it.
func (r *Roster) Statuses() []api.Bridge {
	p, all, seen := r.present.Load(), []api.Bridge{}, map[string]bool{}
	for _, s := range r.Engine.Statuses() {
		all, seen[s.Name] = append(all, r.describe(p, s)), true
	}
	for name, kept := range p.records { // every entry has one
		e, planned := p.entries[name]
		if !seen[name] && e.imported == nil && p.holds(name) && (planned || r.strandedBy(p, kept.Last) != nil) {
			s := r.Engine.Stored(name)
			s.State = engine.Orphaned
			all = append(all, r.describe(p, s))
		}
	}
	slices.SortFunc(all, func(a, b api.Bridge) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

// Defined describes what is defined by its config alone, as if another member ran it.
func (r *Roster) Defined() (bridges []api.Bridge, destinations []engine.Status) {
	for name, e := range r.present.Load().entries {
		if _, index := assignment.Whole(name); e.definedIn == api.Nowhere || index > 0 {
			continue
		}
		if s := e.standby(name); e.imported == nil {
			bridges = append(bridges, s)
		} else {
			s.Name = e.imported.Name
			destinations = append(destinations, s.Status)
		}
	}
	return bridges, destinations
}

func (e entry) standby(name string) api.Bridge {
	return api.Bridge{DefinedIn: e.definedIn, Status: engine.Status{
		Name: name, State: engine.Standby, Detail: "a member is about to take it up", QoS: e.config.QoS, Notes: e.config.Notes,
		Source: e.config.Source.String(), Target: e.config.Target.String(), Warnings: []engine.Warning{},
		BooksUnknown: true, SourceBacklogUnknown: true,
	}}
}

// Status describes one bridge.
func (r *Roster) Status(name string) (api.Bridge, error) {
	status, err := r.status(name)
	if err != nil {
		return status, err
	}
	return r.Counted(status), nil
}

func (r *Roster) status(name string) (api.Bridge, error) {
	if e := r.present.Load().entries[name]; !e.held && e.definedIn != api.Nowhere && e.imported == nil {
		return e.standby(name), nil
	}
	if b := r.Engine.Bridge(name); b != nil && !strings.HasPrefix(name, schema.Imported) {
		return r.describe(r.present.Load(), b.Status()), nil
	}
	var names []string
	for _, status := range r.Statuses() {
		if status.Name == name {
			return status, nil
		}
		names = append(names, status.Name)
	}
	return api.Bridge{}, failure.Of(ErrNotFound, "there is no bridge called %.200q; %s", name, cmp.Or(r.WhatIs(name), spelling.Suggest(name, names)))
}

// describe adds what the engine does not know. To the engine, all that it does not run
// is Orphaned.
func (r *Roster) describe(p *plan, s engine.Status) api.Bridge {
	e, planned := p.entries[s.Name]
	last := p.records[s.Name].Last
	switch {
	case !planned && s.State == engine.Orphaned && last != nil:
		r.describeOrphan(p, &s)
	case e.fault != nil:
		s.State, s.WaitingFor, s.Detail, s.LastError = engine.Failed, "operator", e.misfit(), e.misfit()
	case e.config.HasSources():
		r.describeSources(p, e, &s)
	case planned && s.State == engine.Orphaned:
		s.State, s.WaitingFor, s.Detail, s.QoS = engine.Connecting, "", "it is being changed", e.config.QoS
	case e.order.Verb == emptied && s.State != engine.Stopped:
		s.Detail = strings.TrimSuffix("it is an orphan that is being drained: "+s.Detail, ": ")
		if s.State == engine.Blocked && (config.LacksLogin(e.config.Source) || config.LacksLogin(e.config.Target)) {
			s.Detail += "; if its login has left the config, " + lendLogin
		}
	case s.State == engine.Stopped && e.order.Verb != "" && e.order.Verb != started:
		s.Detail, s.Since = e.order.String(), e.order.At
	case s.State == engine.Stopped && (e.config.IsMatch || e.isRouteNamed(s.Name) && p.isDormant(schema.BridgeOf(s.Name))):
		s.Detail = "it is stopped with its bridge " + schema.BridgeOf(s.Name)
	case s.State == engine.Stopped && planned && !e.config.Started:
		s.Detail = "the config says started: false"
	}
	if last != nil {
		s.Source, s.Target, s.Notes = last.Source.String(), last.Target.String(), last.Notes
	}
	s.Guarantee = p.config.WithOrderLimits(s.Guarantee, e.config)
	return api.Bridge{Status: s, DefinedIn: e.definedIn}
}

const lendLogin = "add a provider with that login and the same scheme and hosts, and reload"

func (r *Roster) describeOrphan(p *plan, s *engine.Status) {
	kept := p.records[s.Name]
	s.WaitingFor, s.Detail = "operator", "it is no longer defined, and its journal holds messages; drain it, define it again or delete it"
	if len(kept.Last.Routes) > 0 {
		s.Detail = strings.Replace(s.Detail, "drain it, ", "", 1)
	}
	if kept.Order.Verb == emptied {
		s.Detail = "it is an orphan whose drain waits for its login; " + lendLogin
	}
	if left := r.strandedBy(p, kept.Last); left != nil {
		if s.SourceBacklog, s.SourceBacklogUnknown = left.messages, false; s.Pending == 0 {
			s.Detail = "it is no longer defined"
		}
		s.Detail += fmt.Sprintf("; it has left behind %s; %s", left, left.advice())
	}
}

func (e entry) misfit() string {
	if !errors.As(e.fault, new(config.Mistakes)) {
		return oneLine(e.fault)
	}
	return "its stored definition does not fit the config: " + oneLine(e.fault)
}

// String says why a bridge is stopped.
func (o order) String() string {
	who := fmt.Sprintf(" by %s at %s", cmp.Or(o.By, "an operator"), o.At.Format(time.RFC3339))
	switch o.Verb {
	case cloned:
		return "cloned" + who + ", and not yet started"
	case deleted:
		return "deleted" + who + "; remove it from the config file, or start it afresh"
	case emptied:
		return "drained" + who
	}
	return string(o.Verb) + who
}

// Annotate gives an imported destination what only the present config knows.
func (r *Roster) Annotate(s saf.Status) saf.Status {
	p := r.present.Load()
	b := p.entries[schema.Imported+s.Name].config
	s.Notes, s.Guarantee = b.Notes, p.config.WithOrderLimits(s.Guarantee, b)
	return s
}

// WhatIs says what kind of thing has a name, and which commands are for it, or gives "". It is
// for an error about something of another kind.
func (r *Roster) WhatIs(name string) string {
	p := r.present.Load()
	_, isQueue := p.broker.Destinations[queues.Queue(name)]
	_, isTopic := p.broker.Destinations[queues.Topic(name)]
	is := func(kind, command, route string) string {
		return fmt.Sprintf("%s is %s: see \"ferry %s\" or /v1/%s", name, kind, command, route)
	}
	switch e := p.entries[name]; {
	case p.entries[schema.Imported+name].imported != nil:
		return is("an imported destination", "saf", "saf")
	case e.imported == nil && e.definedIn != api.Nowhere:
		return is("a bridge", "bridge", "bridges")
	case isQueue:
		return is("a queue", "queue", "queues")
	case isTopic:
		return is("a topic", "subscription", "topics")
	}
	return ""
}

// Certificates gives the files of the client certificates that this instance's bridges and
// imported destinations show to their brokers, by their keys in the config.
func (r *Roster) Certificates() map[string]string {
	files := map[string]string{}
	for name, e := range r.present.Load().entries {
		key := "bridges." + name
		if e.imported != nil {
			key = "saf." + e.imported.Name
		}
		for end, file := range map[string]string{"source": e.config.Source.TLS.Cert, "target": e.config.Target.TLS.Cert} {
			if file != "" && e.held {
				files[key+"."+end+".tls.cert"] = file
			}
		}
	}
	return files
}
