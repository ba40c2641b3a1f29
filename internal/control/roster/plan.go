package roster

import (
	"maps"
	"slices"

	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/saf"
	"github.com/ferry/ferry/internal/store/schema"
)

// plan is all that should run. It does not change once it is made.
type plan struct {
	config  config.Config
	records map[string]record
	// entries are by their bridges' names.
	entries map[string]entry
	broker  queues.Options
	// overridden are the stored definitions whose names the file has taken.
	overridden map[string]config.Definition
	// held and placements are nil outside a cluster.
	held       map[assignment.Name]bool
	placements map[assignment.Name]assignment.Placement
}

// entry is a bridge that is defined, an orphan that is being drained, or an imported
// destination.
type entry struct {
	definedIn api.DefinedIn
	config    engine.Config
	imported  *saf.Config
	order     order
	// fault is why a stored definition does not fit the config. It then has no bridge.
	fault error
	// fingerprint changes when it must be started afresh.
	fingerprint string
	// held is set unless it is another member's to run.
	held bool
}

// isRouteNamed tells a route from a bridge and from a match.
func (e entry) isRouteNamed(name string) bool {
	return schema.BridgeOf(name) != name && !e.config.IsMatch
}

// everything is no bridge's name.
const everything = ""

// plan makes a plan, which keeps and may change records. Unless only is everything, all entries but
// its own and those of its routes stay as they are: an operation on one bridge must not act on another's new secret.
func (r *Roster) plan(c config.Config, records map[string]record, only string, held map[assignment.Name]bool) *plan {
	p := &plan{config: c, records: records, held: held, entries: map[string]entry{}, overridden: map[string]config.Definition{}}
	for _, b := range c.Bridges {
		p.entries[b.Name] = entry{definedIn: api.InFile, config: b}
	}
	for _, d := range c.Imported {
		b := d.Bridge()
		p.entries[b.Name] = entry{definedIn: api.InFile, config: b, imported: &d}
	}
	p.addParts()
	scope := c.Scope(r.byScheme)
	for _, b := range c.Bridges {
		r.addMatches(p, scope, b.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(records)) {
		r.addRecord(p, scope, name)
	}
	for name := range p.entries {
		p.refuseSecondReading(name)
	}
	if p.broker = scope.Broker(); held != nil {
		p.place(scope.Placement)
	}
	for name, e := range p.entries {
		if only == everything || only == name || only == schema.BridgeOf(name) {
			p.settle(scope, name, e)
		} else {
			p.entries[name] = r.present.Load().entries[name]
		}
	}
	return p
}

func (r *Roster) addRecord(p *plan, scope *config.Scope, name string) {
	kept := p.records[name]
	switch _, inFile := p.entries[name]; {
	case inFile && kept.Definition != nil:
		p.overridden[name], kept.Definition = kept.Definition, nil
		p.records[name] = kept
	case inFile:
	case kept.Definition != nil:
		b, err := scope.Read(name, kept.Definition)
		p.entries[name] = entry{definedIn: api.InConsole, config: b, fault: err}
		for _, route := range b.Routes {
			p.entries[route.Config.Name] = entry{definedIn: api.InConsole, config: route.Config}
		}
		r.addMatches(p, scope, name)
	case kept.Order.Verb == emptied && kept.Last != nil:
		b := p.lend(*kept.Last)
		if _, err := b.Plan(r.byScheme); err != nil {
			return // its login has gone, so it is an orphan until a config has one to lend
		}
		scope.Mention(b.Source) // it may have a batch to confirm
		scope.Mention(b.Target)
		p.entries[name] = entry{config: b}
	case kept.Order.Verb == deleted:
		p.records[name] = record{} // the file has let go of it too
	}
}

// lend gives a bridge that is no longer defined the logins of the present config.
func (p *plan) lend(b engine.Config) engine.Config {
	b.Source, b.Target = p.config.Lend(b.Source), p.config.Lend(b.Target)
	return b
}

// rivalry says why this bridge cannot run beside another, or gives "". The config's own
// check goes by "started", which an operator can overrule.
func (p *plan) rivalry(bridge string) string {
	// What a pattern finds is a log, which it reads by a subscription of its own.
	for _, name := range slices.DeleteFunc(append(p.family(bridge), bridge), func(name string) bool { return p.records[name].Found != "" }) {
		for other, e := range p.entries {
			if why := config.Rivalry(p.entries[name].config, e.config); why != "" && other != name {
				return why
			}
		}
	}
	return ""
}

// settle brings an entry and its record up to date with each other.
func (p *plan) settle(scope *config.Scope, name string, e entry) {
	record := p.records[name]
	if e.fault == nil && e.definedIn != api.Nowhere {
		record.Last = new(e.config)
		// A start that is needed no more must not outweigh a later "started: false".
		if verb := record.Order.Verb; verb == emptied || verb == started && e.config.Started {
			record.Order = order{}
		}
	}
	// A route goes on when its bridge is stopped, and does not begin before that has.
	if e.isRouteNamed(name) && p.isDormant(schema.BridgeOf(name)) {
		e.config.Started = false
	}
	e.order, e.config = record.Order, record.Order.applyTo(e.config)
	e.fingerprint = scope.Fingerprint(e.config)
	if d := e.imported; d != nil {
		// Its queue's settings are the broker's, which changes them in place.
		e.fingerprint += d.NonPersistentQoS.String()
	}
	if e.fault != nil {
		e.fingerprint = e.fault.Error()
	}
	e.held = p.holds(name)
	p.records[name], p.entries[name] = record, e
}

// isDormant is true of a defined bridge that does not run, unless an operator has stopped it.
func (p *plan) isDormant(bridge string) bool {
	e, order := p.entries[bridge], p.records[bridge].Order
	return e.definedIn != api.Nowhere && order.Verb != stopped && !order.applyTo(e.config).Started
}

// bridges gives the configs of the entries that can run, on any member.
func (p *plan) bridges() (all []engine.Config) {
	for _, e := range p.entries {
		if e.fault == nil && !e.config.HasSources() {
			all = append(all, e.config)
		}
	}
	return all
}
