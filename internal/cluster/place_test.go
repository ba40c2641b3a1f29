package cluster

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/store/postgres"
)

// world is a cluster in which each member does at its own pace what place says.
type world struct {
	members     []*peer
	assignments map[assignment.Name]postgres.Assignment
}

func (w *world) view() *view { return newView(w.members, slices.Collect(maps.Values(w.assignments))) }

func drawWorld(t *rapid.T, constrained bool) *world {
	names := []string{"a", "b", "c", "d", "e"}[:rapid.IntRange(1, 5).Draw(t, "members")]
	terms, w := &Terms{Placements: map[assignment.Name]assignment.Placement{}}, &world{assignments: map[assignment.Name]postgres.Assignment{}}
	for _, name := range names {
		w.members = append(w.members, &peer{Member: postgres.Member{Name: name, Token: name, Alive: name == "a" || rapid.Bool().Draw(t, "alive")}, terms: terms})
	}
	anyone := rapid.SampledFrom(append([]string{""}, names...))
	for i := range rapid.IntRange(1, 12).Draw(t, "destinations") {
		p := assignment.Placement{Distributed: rapid.Bool().Draw(t, "distributed")}
		if constrained {
			p.Members = rapid.SliceOfDistinct(rapid.SampledFrom(names), rapid.ID).Draw(t, "allowed")
			p.Migration, p.Preferred = assignment.Migration(rapid.IntRange(0, 2).Draw(t, "migration")), anyone.Draw(t, "preferred")
		}
		whole := queues.Queue(fmt.Sprint("q", i))
		terms.Placements[assignment.Of(whole)] = p
		for _, name := range assignmentsOf(assignment.Cut(whole, p.Parts())) {
			holder := anyone.Draw(t, "holder")
			w.assignments[assignment.Name(name)] = postgres.Assignment{Name: name, Holder: holder, Member: holder}
		}
	}
	return w
}

// settle has one member at a time release or claim, until none has anything to do.
func (w *world) settle(t *rapid.T) *view {
	for range 1000 {
		v := w.view()
		places, moves := v.place(), map[string][]postgres.Assignment{}
		for _, name := range v.names() {
			p, member := v.assignments[name], places[name]
			if holder := v.holder(name); holder != nil && holder.Name != member {
				p.Holder = ""
				moves[holder.Name] = append(moves[holder.Name], p)
			} else if holder == nil && member != "" {
				p.Holder, p.Member = member, member
				moves[member] = append(moves[member], p)
			}
		}
		if len(moves) == 0 {
			return v
		}
		for _, p := range moves[rapid.SampledFrom(slices.Sorted(maps.Keys(moves))).Draw(t, "mover")] {
			w.assignments[assignment.Name(p.Name)] = p
		}
	}
	t.Fatal("the placement never settles")
	return nil
}

func TestPlacementSettlesWithinItsRules(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := drawWorld(t, true).settle(t)
		for name := range v.assignments {
			switch r, holder := v.ruleOf(name), v.holder(name); {
			case holder == nil && len(r.able) > 0 && r.Migration != assignment.Off:
				t.Fatalf("%s is not held, though %v could", name, r.able)
			case holder == nil:
			case !r.allows(holder.Name):
				t.Fatalf("%s is at %s, which is not among %v", name, holder.Name, r.Members)
			case r.Migration != assignment.Off && slices.Contains(r.able, r.Preferred) && holder.Name != r.Preferred:
				t.Fatalf("%s is at %s, and prefers %s", name, holder.Name, r.Preferred)
			}
		}
	})
}

func TestWorkAndEachDestinationsPartsAreSharedEvenly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := drawWorld(t, false).settle(t)
		spread := func(names []assignment.Name) int {
			var loads []int
			for _, p := range v.members {
				if p.up() {
					loads = append(loads, len(slices.DeleteFunc(slices.Clone(names), func(name assignment.Name) bool { return v.holder(name) != p })))
				}
			}
			return slices.Max(loads) - slices.Min(loads)
		}
		if n := spread(v.names()); n > 1 {
			t.Fatalf("the members' loads differ by %d", n)
		}
		for whole, parts := range v.parts {
			var names []assignment.Name
			for _, part := range parts {
				names = append(names, assignment.Of(part))
			}
			if n := spread(names); n > 1 {
				t.Fatalf("the members' shares of %s differ by %d", whole, n)
			}
		}
	})
}

// Stored messages are in the parts that these gave, so they must never change.
func TestAUnitOfOrderHasItsPartForGood(t *testing.T) {
	var r layout
	for _, part := range assignment.Cut(queues.Queue("q"), 6) {
		r.places = append(r.places, place{name: part})
	}
	for unit, want := range map[string]string{"a": "q~4", "order-17": "q~3", "客户": "q~2"} {
		if got := new(view).choose(r, unit, 0).name.Name; got != want {
			t.Errorf("unit %q is in %s, and was in %s", unit, got, want)
		}
	}
}
