package roster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ferry/ferry/internal/base/await"
	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/store/schema"
)

// A bridge with several sources has an entry for each match. What a pattern has matched is on record, so
// those run after a restart while the source is away, and on whichever member takes the bridge.

// findEvery leaves time to connect within ten seconds of a new match.
const findEvery = 4 * time.Second

// family gives the names of a bridge's routes or matches that have a record, sorted.
func (p *plan) family(bridge string) []string {
	return slices.Sorted(func(yield func(string) bool) {
		for name := range p.records {
			if name != bridge && schema.BridgeOf(name) == bridge && !yield(name) {
				return
			}
		}
	})
}

// matches gives those of a bridge's that are defined.
func (p *plan) matches(bridge string) []string {
	return slices.DeleteFunc(p.family(bridge), func(name string) bool {
		return !p.entries[name].config.IsMatch || p.entries[name].definedIn == api.Nowhere
	})
}

// addMatches comes before the records of the matches are looked at.
func (r *Roster) addMatches(p *plan, scope *config.Scope, bridge string) {
	parent := p.entries[bridge]
	if !parent.config.HasSources() {
		return
	}
	names, pattern := parent.config.Sources.Plain(), parent.config.Sources.Pattern()
	for _, name := range p.family(bridge) {
		if found := p.records[name].Found; found != "" && pattern.MatchString(found) {
			names = append(names, found)
		}
	}
	ordered := p.records[bridge].Order.applyTo(parent.config)
	for _, name := range names {
		e := entry{definedIn: parent.definedIn, config: ordered.Match(name)}
		if _, e.fault = e.config.Plan(r.byScheme); e.fault == nil {
			scope.Mention(e.config.Source)
			scope.Mention(e.config.Target)
		}
		p.entries[e.config.Name] = e
	}
}

// refuseSecondReading fails a whole family when one topic has become a pattern, or the reverse. Its
// journals would have neither the positions nor the proofs of the old.
func (p *plan) refuseSecondReading(name string) {
	e, bridge := p.entries[name], schema.BridgeOf(name)
	if last := p.records[bridge].Last; e.fault == nil && e.definedIn != api.Nowhere && last != nil && last.HasSources() != (e.config.HasSources() || e.config.IsMatch) {
		e.fault = fmt.Errorf("a bridge cannot change between one source and a list or a pattern, since it would not go on from where it was; "+
			"undo that, or begin afresh by deleting or renaming %s", bridge)
		p.entries[name] = e
	}
}

// search looks for the matches of one bridge.
type search struct {
	cancel context.CancelFunc
	last   atomic.Pointer[searched]
}

type searched struct {
	since time.Time
	err   error
	// echoes are the names that have been passed over.
	echoes []string
}

func (r *Roster) startSearch(c engine.Config) {
	if !c.Sources.HasPattern() || !c.Started || c.Draining {
		return
	}
	ctx, cancel := context.WithCancel(r.life)
	s := &search{cancel: cancel}
	r.searches.Store(c.Name, s)
	r.watchers.Go(func() {
		finder := engine.NewFinder(c, r.byScheme, r.db.Name())
		defer finder.Close()
		for ctx.Err() == nil {
			now := r.searchOnce(ctx, c, finder)
			if before := s.last.Load(); ctx.Err() == nil && (before == nil || fmt.Sprint(before.err, before.echoes) != fmt.Sprint(now.err, now.echoes)) {
				if s.last.Store(&now); now.err != nil {
					r.log.Warn("cannot look for matches", "bridge", c.Name, "detail", oneLine(now.err))
				} else if len(now.echoes) > 0 {
					r.log.Warn("warning", "bridge", c.Name, "detail", now.passedOver())
				}
			}
			await.Sleep(ctx, findEvery)
		}
	})
}

// stopSearch does not wait, since the search may be waiting for the present operation.
func (r *Roster) stopSearch(bridge string) {
	if s, has := r.searches.LoadAndDelete(bridge); has {
		s.(*search).cancel() //nolint:forcetypeassert // it holds nothing else
	}
}

func (r *Roster) searchOnce(ctx context.Context, c engine.Config, finder *engine.Finder) searched {
	now := searched{since: time.Now()}
	var former []string
	p := r.present.Load()
	for _, name := range p.family(c.Name) {
		if last := p.records[name].Last; last != nil && last.IsMatch {
			former = append(former, last.Source.Params[c.Sources.Param])
		}
	}
	names, echoes, err := finder.Find(ctx, former...)
	if now.err = err; err != nil {
		return now
	}
	known := r.present.Load().entries
	now.echoes = slices.DeleteFunc(echoes, func(name string) bool { return known[c.Match(name).Name].definedIn != api.Nowhere })
	names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(now.echoes, name) })
	if len(r.foundAnew(r.present.Load(), c, names)) > 0 {
		now.err = r.operate(func(present *plan) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			changed := r.foundAnew(present, c, names)
			for name, kept := range changed {
				if kept.Found == "" {
					r.log.Warn("warning", "bridge", name, "detail", "its source has gone, with any messages that it had not taken")
				}
			}
			return r.amendFamily(c.Name, changed)
		})
	}
	return now
}

// foundAnew gives the records that a listing changes. A match that has gone stays until its journal is empty.
func (r *Roster) foundAnew(p *plan, c engine.Config, names []string) map[string]record {
	listed, changed := map[string]string{}, map[string]record{}
	for _, name := range names {
		listed[c.Match(name).Name] = name
	}
	for _, name := range slices.Concat(p.family(c.Name), slices.Collect(maps.Keys(listed))) {
		if kept := p.records[name]; kept.Found != listed[name] {
			if pending, _ := r.inJournal(name); listed[name] != "" || pending == 0 {
				kept.Found = listed[name]
				changed[name] = kept
			}
		}
	}
	return changed
}

func (s searched) passedOver() string {
	return fmt.Sprintf("it passes over %.500s, which may be its own copies, since each holds the name that it gives another at its target; narrow the pattern, or list them by name",
		strings.Join(s.echoes, ", "))
}

// describeSources has no books, since each match has its own.
func (r *Roster) describeSources(p *plan, e entry, s *engine.Status) {
	matches := p.matches(s.Name)
	s.State, s.WaitingFor, s.QoS, s.SourceBacklogUnknown = engine.Forwarding, "", e.config.QoS, false
	s.Detail = fmt.Sprintf("each of its sources (%d) shows as a bridge named %s%sNAME", len(matches), s.Name, schema.Route)
	runs, troubled := false, 0
	for _, name := range matches {
		one := engine.Status{State: engine.Failed}
		if b := r.Engine.Bridge(name); b != nil {
			one = b.Status()
		}
		if runs = runs || one.State != engine.Stopped; one.State == engine.Forwarding {
			s.Guarantee = one.Guarantee
		} else if troubled++; troubled == len(matches) {
			s.State, s.WaitingFor, s.Guarantee = engine.Blocked, one.WaitingFor, one.Guarantee
		}
	}
	switch {
	case (!e.config.Started || e.config.Draining) && !runs:
		if s.State, s.WaitingFor = engine.Stopped, ""; e.order.Verb != "" {
			s.Detail, s.Since = e.order.String(), e.order.At
		}
	case len(matches) == 0:
		s.Detail = "nothing matches its source yet"
	case troubled > 0:
		s.Detail += fmt.Sprintf("; see those that do not forward (%d)", troubled)
	}
	running, has := r.searches.Load(s.Name)
	if !has {
		return
	}
	switch last := running.(*search).last.Load(); { //nolint:forcetypeassert // it holds nothing else
	case last == nil:
		s.State = engine.Connecting
	case last.err != nil:
		s.State, s.WaitingFor, s.Since, s.LastError = engine.Connecting, "source", last.since, oneLine(last.err)
		s.Detail = "it cannot look for matches: " + s.LastError
	case len(last.echoes) > 0:
		s.Warnings = append(s.Warnings, engine.Warning{At: last.since, Text: last.passedOver(), Lasting: true})
	}
}
