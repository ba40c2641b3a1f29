package server

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ferry/ferry/bridge"
	"github.com/ferry/ferry/internal/api"
	"github.com/ferry/ferry/internal/imported"
	"github.com/ferry/ferry/internal/post"
	"github.com/ferry/ferry/saf"
)

// forwarders is the bridges and imported destinations of an instance, or of a cluster.
type forwarders struct {
	api.Bridges
	api.Imported
}

// heldForwarders is what this process runs.
func (s *Server) heldForwarders() forwarders {
	w := forwarders{api.Bridges{Bridges: s.parts.Roster.Statuses()}, api.Imported{Imported: s.parts.Agent.Statuses()}}
	for i, status := range w.Imported.Imported {
		w.Imported.Imported[i] = s.parts.Roster.Annotate(status)
	}
	if m := s.parts.Cluster; m != nil {
		w.Bridges.Bridges = slices.DeleteFunc(w.Bridges.Bridges, func(b api.Bridge) bool { return !m.Holds(post.OfBridge(b.Name)) })
		w.Imported.Imported = slices.DeleteFunc(w.Imported.Imported, func(d saf.Status) bool { return !m.Holds(post.OfBridge(imported.Prefix + d.Name)) })
	}
	return w
}

// Report is heldForwarders, for the other members.
func (s *Server) Report() []byte {
	text, _ := json.Marshal(s.heldForwarders()) // the API's types always encode
	return text
}

// allForwarders has a distributed imported destination's parts one by one.
func (s *Server) allForwarders() forwarders {
	m := s.parts.Cluster
	if m == nil {
		return s.heldForwarders()
	}
	bridges, parts := map[string]api.Bridge{}, map[string]saf.Status{}
	unheld := func(status bridge.Status) bridge.Status {
		status.State, status.WaitingFor, status.Detail = bridge.Blocked, "cluster", `no member answers for it; see "ferry cluster status"`
		if err := m.Trouble(); err != nil {
			status.Detail, status.LastError = err.Error(), err.Error()
		}
		return status
	}
	defined, whole := s.parts.Roster.Defined()
	for _, b := range defined {
		b.Status = unheld(b.Status)
		bridges[b.Name] = b
	}
	for _, status := range whole {
		for _, status.Name = range m.Parts(status.Name) {
			parts[status.Name] = saf.Status{Status: unheld(status)}
		}
	}
	for member, text := range m.Reports() {
		var w forwarders
		_ = json.Unmarshal(text, &w) // what cannot be read counts as not held
		for _, b := range w.Bridges.Bridges {
			b.Status, b.Member, b.MemberState = s.asSeenHere(b.Status, member), member, b.State
			bridges[b.Name] = b
		}
		for _, d := range w.Imported.Imported {
			d.Status, d.Member, d.MemberState = s.asSeenHere(d.Status, member), member, d.State
			parts[d.Name] = d
		}
	}
	return forwarders{api.Bridges{Bridges: byKey(bridges)}, api.Imported{Imported: byKey(parts)}}
}

func byKey[T any](all map[string]T) []T {
	sorted := []T{}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		sorted = append(sorted, all[key])
	}
	return sorted
}

// asSeenHere shows another member's work as standby, unless it is in trouble or stopped.
func (s *Server) asSeenHere(status bridge.Status, holder string) bridge.Status {
	if holder != s.parts.Cluster.Name && (status.State == bridge.Forwarding || status.State == bridge.Connecting) {
		status.State, status.Detail = bridge.Standby, fmt.Sprintf("member %s runs it, and is %s: %s", holder, status.State, status.Detail)
	}
	return status
}

var byTrouble = []bridge.State{bridge.Forwarding, bridge.Connecting, bridge.Standby, bridge.Stopped, bridge.Orphaned, bridge.Blocked, bridge.Failed, bridge.InDoubt}

// wholes sums the parts of each imported destination. The one in most trouble speaks for it.
func (s *Server) wholes(parts api.Imported) api.Imported {
	if s.parts.Cluster == nil {
		return parts
	}
	rank := func(part saf.Status) int { return slices.Index(byTrouble, cmp.Or(part.MemberState, part.State)) }
	sums := map[string]saf.Status{}
	for _, part := range parts.Imported {
		whole, index := post.Whole(part.Name)
		if index > 0 {
			part.Name, part.Source, part.Detail = whole, "queue:"+whole, fmt.Sprintf("part %s: %s", part.Name, part.Detail)
		}
		if sum, begun := sums[whole]; !begun {
			sums[whole] = part
		} else if rank(part) > rank(sum) || rank(part) == rank(sum) && part.Member == s.parts.Cluster.Name {
			sums[whole] = plus(part, sum)
		} else {
			sums[whole] = plus(sum, part)
		}
	}
	for _, part := range parts.Imported {
		if whole, _ := post.Whole(part.Name); part.Member != sums[whole].Member {
			spread := sums[whole]
			spread.Member = ""
			sums[whole] = spread
		}
	}
	return api.Imported{Imported: byKey(sums)}
}

func plus(a, b saf.Status) saf.Status {
	for _, pair := range [][2]*int64{
		{&a.Received, &b.Received}, {&a.Forwarded, &b.Forwarded}, {&a.Filtered, &b.Filtered}, {&a.Looped, &b.Looped}, {&a.Expired, &b.Expired},
		{&a.DeadLettered, &b.DeadLettered}, {&a.Unconfirmed, &b.Unconfirmed}, {&a.Pending, &b.Pending}, {&a.SourceBacklog, &b.SourceBacklog},
		{&a.PendingBytes, &b.PendingBytes}, {&a.QuotaMessages, &b.QuotaMessages}, {&a.QuotaBytes, &b.QuotaBytes},
	} {
		*pair[0] += *pair[1]
	}
	mine, _ := time.ParseDuration(a.OldestPendingAge) // zero for none
	theirs, _ := time.ParseDuration(b.OldestPendingAge)
	a.OldestPendingAge, a.Warnings = max(mine, theirs).String(), append(a.Warnings, b.Warnings...)
	a.BooksUnknown, a.SourceBacklogUnknown = a.BooksUnknown || b.BooksUnknown, a.SourceBacklogUnknown || b.SourceBacklogUnknown
	a.Doubt, a.EarlierWarnings = cmp.Or(a.Doubt, b.Doubt), a.EarlierWarnings+b.EarlierWarnings
	a.IncomingPaused, a.ForwardingPaused = a.IncomingPaused || b.IncomingPaused, a.ForwardingPaused || b.ForwardingPaused
	return a
}

// named finds the status with this name.
func named[T any](all []T, name string, nameOf func(T) string) (found T, has bool) {
	if i := slices.IndexFunc(all, func(one T) bool { return nameOf(one) == name }); i >= 0 {
		return all[i], true
	}
	return found, false
}
