package control

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/ferry/ferry/internal/base/effect"
	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/saf"
	"github.com/ferry/ferry/internal/store/schema"
)

// forwarders is the bridges and imported destinations of an instance, or of a cluster.
type forwarders struct {
	Bridges  []api.Bridge
	Imported []saf.Status
}

// Bridges describes them all.
func (s *Service) Bridges() api.Bridges {
	all := s.allForwarders().Bridges
	s.Roster.CountSources(all)
	return api.Bridges{Bridges: all}
}

// Bridge describes one.
func (s *Service) Bridge(name string) (api.Bridge, error) {
	if s.Cluster != nil {
		for _, b := range s.allForwarders().Bridges {
			if b.Name == name {
				return s.Roster.Counted(b), nil
			}
		}
	}
	return s.Roster.Status(name)
}

// Imported describes every imported destination.
func (s *Service) Imported() api.Imported {
	return api.Imported{Imported: s.wholes(s.allForwarders().Imported)}
}

// ImportedNamed describes an imported destination, or a part of one.
func (s *Service) ImportedNamed(name string) (saf.Status, error) {
	if s.Cluster != nil {
		parts := s.allForwarders().Imported
		for _, d := range append(s.wholes(parts), parts...) {
			if d.Name == name {
				return d, nil
			}
		}
	}
	status, err := s.Agent.Status(name)
	return s.Roster.Annotate(status), err
}

// heldForwarders is what this process runs.
func (s *Service) heldForwarders() forwarders {
	w := forwarders{s.Roster.Statuses(), s.Agent.Statuses()}
	for i, status := range w.Imported {
		w.Imported[i] = s.Roster.Annotate(status)
	}
	if m := s.Cluster; m != nil {
		w.Bridges = slices.DeleteFunc(w.Bridges, func(b api.Bridge) bool { return !m.Holds(assignment.OfBridge(b.Name)) })
		w.Imported = slices.DeleteFunc(w.Imported, func(d saf.Status) bool { return !m.Holds(assignment.OfBridge(schema.Imported + d.Name)) })
	}
	return w
}

// reportCall asks a member for its heldForwarders. Every member gets it.
type reportCall struct{ byCoordinator }

func (reportCall) run(_ context.Context, s *Service, _ *effect.Gate) (forwarders, error) {
	return s.heldForwarders(), nil
}

// allForwarders has a distributed imported destination's parts one by one.
func (s *Service) allForwarders() forwarders {
	m := s.Cluster
	if m == nil {
		return s.heldForwarders()
	}
	bridges, parts := map[string]api.Bridge{}, map[string]saf.Status{}
	unheld := func(status engine.Status) engine.Status {
		status.State, status.WaitingFor, status.Detail = engine.Blocked, "cluster", `no member answers for it; see "ferry cluster status"`
		if err := m.Trouble(); err != nil {
			status.Detail, status.LastError = err.Error(), err.Error()
		}
		return status
	}
	defined, whole := s.Roster.Defined()
	for _, b := range defined {
		b.Status = unheld(b.Status)
		bridges[b.Name] = b
	}
	for _, status := range whole {
		for _, status.Name = range m.Parts(status.Name) {
			parts[status.Name] = saf.Status{Status: unheld(status)}
		}
	}
	for member, text := range m.AskAll(encode(effect.Terms{}, reportCall{})) {
		w, _ := decode[forwarders](text) // what cannot be read counts as not held
		for _, b := range w.Bridges {
			b.Status, b.Member, b.MemberState = s.asSeenHere(b.Status, member), member, b.State
			bridges[b.Name] = b
		}
		for _, d := range w.Imported {
			d.Status, d.Member, d.MemberState = s.asSeenHere(d.Status, member), member, d.State
			parts[d.Name] = d
		}
	}
	return forwarders{byKey(bridges), byKey(parts)}
}

func byKey[T any](all map[string]T) []T {
	sorted := []T{}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		sorted = append(sorted, all[key])
	}
	return sorted
}

// asSeenHere shows another member's work as standby, unless it is in trouble or stopped.
func (s *Service) asSeenHere(status engine.Status, holder string) engine.Status {
	if holder != s.Cluster.Name && (status.State == engine.Forwarding || status.State == engine.Connecting) {
		status.State, status.Detail = engine.Standby, fmt.Sprintf("member %s runs it, and is %s: %s", holder, status.State, status.Detail)
	}
	return status
}

// wholes sums the parts of each imported destination. The one in most trouble speaks for it.
func (s *Service) wholes(parts []saf.Status) []saf.Status {
	if s.Cluster == nil {
		return parts
	}
	rank := func(part saf.Status) int { return cmp.Or(part.MemberState, part.State).Gravity() }
	sums := map[string]saf.Status{}
	for _, part := range parts {
		whole, index := assignment.Whole(part.Name)
		if index > 0 {
			part.Name, part.Source, part.Detail = whole, "queue:"+whole, fmt.Sprintf("part %s: %s", part.Name, part.Detail)
		}
		if sum, begun := sums[whole]; !begun {
			sums[whole] = part
		} else if rank(part) > rank(sum) || rank(part) == rank(sum) && part.Member == s.Cluster.Name {
			sums[whole] = plus(part, sum)
		} else {
			sums[whole] = plus(sum, part)
		}
	}
	for _, part := range parts {
		if whole, _ := assignment.Whole(part.Name); part.Member != sums[whole].Member {
			spread := sums[whole]
			spread.Member = ""
			sums[whole] = spread
		}
	}
	return byKey(sums)
}

func plus(a, b saf.Status) saf.Status {
	a.Status, a.PendingBytes = a.Plus(b.Status), a.PendingBytes+b.PendingBytes
	a.QuotaMessages, a.QuotaBytes = a.QuotaMessages+b.QuotaMessages, a.QuotaBytes+b.QuotaBytes
	a.IncomingPaused, a.ForwardingPaused = a.IncomingPaused || b.IncomingPaused, a.ForwardingPaused || b.ForwardingPaused
	return a
}
