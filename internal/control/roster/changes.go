package roster

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/store/schema"
)

// changes puts the difference between two plans in words.
func (r *Roster) changes(present, next *plan) (all []api.Change) {
	for _, name := range keysOf(present.entries, next.entries, cmp.Compare) {
		if _, index := assignment.Whole(name); index > 0 {
			continue // a part changes with its whole
		}
		before, was := present.entries[name]
		after, is := next.entries[name]
		change := api.Change{Action: api.Changed, What: after.title(name)}
		switch {
		case !was:
			change.Action = api.Added
		case !is:
			change = api.Change{Action: api.Removed, What: before.title(name)}
			if pending := r.pending(name, before); pending > 0 {
				change.What += fmt.Sprintf(", which stays as an orphan with its pending messages (%d)", pending)
			}
			if before.config.IsMatch {
				change.What += "; any subscription that it has stays, until you delete the bridge of that name"
			}
			if bridge := schema.BridgeOf(name); next.entries[bridge].definedIn != api.Nowhere && !before.config.IsMatch {
				change.What += "; it gets none of the messages that its bridge has yet to hand on"
			}
		case next.overridden[name] != nil:
			change.What += ", which the file takes over; its stored definition is dropped"
		case before.fingerprint == after.fingerprint && before.config.Notes == after.config.Notes:
			continue
		case before.fingerprint == after.fingerprint:
			change.What = "the notes of " + change.What
		case after.fault != nil:
			change.What += ", which fails: " + after.misfit()
		}
		if left := r.strandedBy(next, present.records[name].Last); was && left != nil {
			change.What += "; it leaves behind " + left.String()
		}
		all = append(all, change)
	}
	for _, name := range slices.Sorted(maps.Keys(next.placements)) {
		kind, own, _ := strings.Cut(string(name), ":")
		if before, was := present.placements[name]; was && !reflect.DeepEqual(before, next.placements[name]) {
			all = append(all, api.Change{Action: api.Changed, What: fmt.Sprintf("the placement of %s %s", kind, cmp.Or(own, "defaults"))})
		}
	}
	return append(all, destinationChanges(present.broker, next.broker)...)
}

func (e entry) title(name string) string {
	if e.imported != nil {
		return "imported destination " + e.imported.Name
	}
	return "bridge " + name
}

func (r *Roster) pending(name string, e entry) int64 {
	var status engine.Status
	if e.imported != nil {
		s, _ := r.Agent.Status(e.imported.Name) // it is defined
		status = s.Status
	} else if b := r.Engine.Bridge(name); b != nil {
		status = b.Status()
	}
	return status.Pending
}

func destinationChanges(present, next queues.Options) (all []api.Change) {
	byName := func(a, b queues.Destination) int { return cmp.Compare(a.String(), b.String()) }
	for _, d := range keysOf(present.Destinations, next.Destinations, byName) {
		before, was := present.Destinations[d]
		after, is := next.Destinations[d]
		switch {
		case was && is && !reflect.DeepEqual(before, after):
			all = append(all, api.Change{Action: api.Changed, What: d.String()})
		case !was && !after.SendOnly:
			all = append(all, api.Change{Action: api.Added, What: d.String()})
		case !is && !before.SendOnly:
			all = append(all, api.Change{Action: api.Removed, What: d.String()})
		}
	}
	return all
}

func keysOf[K comparable, V any](a, b map[K]V, compare func(K, K) int) []K {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.SortFunc(keys, compare)
	return slices.Compact(keys)
}
