package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/internal/cluster"
	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/engine"
)

func clusterCommand() *cobra.Command {
	status := asking("status", "Show the members, and which of them holds each bridge and destination", func(r remote, _ []string) error {
		return ask(r, api.Get, "/v1/cluster", nil, renderCluster)
	})
	migrate := asking("migrate NAME MEMBER", "Move a bridge, a destination or one of its parts to another member", func(r remote, args []string) error {
		return ask(r, api.Post, "/v1/cluster/migrate", api.Params{"name": args[0], "member": args[1]}, func(w io.Writer, work cluster.WorkStatus) {
			fmt.Fprintln(w, safe(work.Kind+" "+work.Name+" is now on "+work.Member))
		})
	})
	migrate.Example = "  ferry cluster migrate invoices b\n  ferry cluster migrate queue:orders~2 c"
	forget := asking("forget MEMBER", "Remove a member that is gone for good", func(r remote, args []string) error {
		return ask(r, api.Delete, api.MemberAt(args[0]), nil, func(w io.Writer, c cluster.Status) {
			fmt.Fprintf(w, "forgot %s; cluster %s has %s\n", safe(args[0]), safe(c.Name), counted(len(c.Members), "member"))
		})
	})
	return group("cluster", "Look at or operate the cluster that a running instance is a member of", status, migrate, forget)
}

// renderAlarms begins a screen with what is wrong with the instance as a whole.
func renderAlarms(w io.Writer, trouble string, warnings []string) {
	if trouble != "" {
		fmt.Fprintln(w, "trouble:", safe(oneLine(trouble)))
	}
	for _, warning := range warnings {
		fmt.Fprintln(w, "warning:", safe(oneLine(warning)))
	}
	if trouble != "" || len(warnings) > 0 {
		fmt.Fprintln(w)
	}
}

func renderCluster(w io.Writer, c cluster.Status) {
	renderAlarms(w, c.Trouble, c.Warnings)
	sees := "sees"
	if c.Trouble != "" {
		sees = "last saw"
	}
	fmt.Fprintf(w, "cluster %s, with a lease of %s, as member %s %s it\n\n", safe(c.Name), safe(c.Lease), safe(c.Member), sees)
	renderSections(w, "no member has been seen yet", memberSection(c.Members))
	fmt.Fprintln(w)
	renderSections(w, "no bridges or destinations", workSection(c.Work))
}

// asGrave ranks a member's state among those of bridges.
var asGrave = map[string]engine.State{"lost": engine.Failed, "stopping": engine.Standby, "stopped": engine.Stopped, "up": engine.Forwarding}

func memberSection(members []cluster.MemberStatus) section {
	table := section{heading: []string{"MEMBER", "STATE", "HOLDS", "SILENT", "VERSION", "ADDRESS"}}
	for _, m := range members {
		table.add(asGrave[m.State], m.Name, m.State, under("HOLDS", m.Holds), m.Silent, m.Version, m.Address)
	}
	return table
}

// workSection gives one row to those parts of a destination that fare alike, and puts
// what no member holds first.
func workSection(all []cluster.WorkStatus) section {
	type alike struct {
		kind, whole, detail string
		held                bool
	}
	var order []alike
	groups := map[alike][]cluster.WorkStatus{}
	for _, work := range all {
		whole, _ := assignment.Whole(work.Name)
		g := alike{work.Kind, whole, work.Detail, work.Member != ""}
		if groups[g] == nil {
			order = append(order, g)
		}
		groups[g] = append(groups[g], work)
	}
	table := section{heading: []string{"KIND", "NAME", "PREFERRED", "MIGRATION", "HELD BY"}}
	for _, g := range order {
		parts, state := groups[g], engine.Blocked
		name, heldBy := parts[0].Name, cmp.Or(parts[0].Member, "none")
		if len(parts) > 1 {
			name, heldBy = g.whole, holders(parts)
			table.advice = []string{"Parts go by their numbers: 1 is NAME~1, and so on."}
		}
		if g.detail != "" {
			heldBy += ": " + oneLine(g.detail)
		}
		if g.held {
			state = engine.Forwarding
		}
		table.add(state, g.kind, name, cmp.Or(parts[0].Preferred, "-"), parts[0].Migration, heldBy)
	}
	return table
}

// listedParts is how many numbers of parts fit on a line.
const listedParts = 12

// holders says which member has which parts, as in "a (1 3), b (2)".
func holders(parts []cluster.WorkStatus) string {
	numbers := map[string][]int{}
	for _, part := range parts {
		_, number := assignment.Whole(part.Name)
		numbers[part.Member] = append(numbers[part.Member], number)
	}
	if len(parts) > listedParts {
		who := counted(len(numbers), "member")
		if len(numbers) == 1 {
			who = cmp.Or(parts[0].Member, "none")
		}
		return who + " (" + strconv.Itoa(len(parts)) + " parts; --json lists them)"
	}
	var each []string
	for _, member := range slices.Sorted(maps.Keys(numbers)) {
		slices.Sort(numbers[member])
		each = append(each, cmp.Or(member, "none")+" ("+strings.Trim(fmt.Sprint(numbers[member]), "[]")+")")
	}
	return strings.Join(each, ", ")
}
