package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ferry/ferry/qos"
)

func renderCheck(w io.Writer, r checkReport) {
	if c := r.Cluster; c != nil {
		fmt.Fprintf(w, "%s is a member of a cluster\n", c.Member)
		labelled(w, "cluster", cmp.Or(c.Name, "the name that the store remembers, or else its first member's"))
		labelled(w, "store", c.Store)
		labelled(w, "error", strings.Split(c.Error, "\n")...)
		labelled(w, "lease", c.Lease)
	}
	renderChecks(w, slices.Concat(r.Bridges, r.Imported))
	if !r.OK {
		return
	}
	fmt.Fprintln(w, "this instance")
	labelled(w, "listens", r.Listen.lines()...)
	labelled(w, "queues", wrapped(r.Queues)...)
	labelled(w, "topics", wrapped(r.Topics)...)
	labelled(w, "users", wrapped(r.Users)...)
	labelled(w, "providers", wrapped(r.Providers)...)
	labelled(w, "endpoints", wrapped(r.Endpoints)...)
	renderTrials(w, r.Sample)
	var has []string
	count := func(n int, noun string) {
		if n > 0 {
			has = append(has, counted(n, noun))
		}
	}
	count(len(r.Bridges), "bridge")
	count(len(r.Imported), "imported destination")
	count(len(r.Queues), "queue")
	count(len(r.Topics), "topic")
	count(len(r.Users), "user")
	fmt.Fprintf(w, "%s has %s and no mistakes\n", safe(r.File), cmp.Or(strings.Join(has, ", "), "no bridges, no destinations"))
}

func (l listeners) lines() (lines []string) {
	for _, listener := range [][2]string{{"HTTP", l.HTTP}, {"STOMP", l.STOMP}, {"AMQP 1.0", l.AMQP}, {"health probes", l.Health}} {
		if listener[1] != "" {
			lines = append(lines, listener[1]+" for "+listener[0])
		}
	}
	return lines
}

// renderChecks says each means and each limit once, however many bridges have it.
func renderChecks(w io.Writer, checks []bridgeCheck) {
	var limits []string
	holders, firstWith := map[string][]string{}, map[string]string{}
	for _, b := range checks {
		for _, limit := range b.limits() {
			if holders[limit] == nil {
				limits = append(limits, limit)
			}
			holders[limit] = append(holders[limit], b.Name)
		}
	}
	for _, b := range checks {
		fmt.Fprintf(w, "%s: %s\n", b.Name, b.outcome())
		if b.Error != "" {
			labelled(w, "error", strings.Split(b.Error, "\n")...)
			continue
		}
		hop := func(label string, h qos.Hop) {
			if first, said := firstWith[label+h.Means]; said {
				h.Means = "as for " + first
			} else {
				firstWith[label+h.Means] = b.Name
			}
			labelled(w, label, h.End+": "+h.Means)
		}
		hop("take", b.Guarantee.Take)
		hop("hand over", b.Guarantee.HandOver)
		own := slices.DeleteFunc(slices.Clone(b.limits()), func(limit string) bool { return len(holders[limit]) > 1 })
		if len(own) < len(b.limits()) {
			own = append(own, "see below for those that it shares")
		}
		labelled(w, "limits", own...)
	}
	limits = slices.DeleteFunc(limits, func(limit string) bool { return len(holders[limit]) == 1 })
	for len(limits) > 0 {
		names := holders[limits[0]]
		isTheirs := func(limit string) bool { return slices.Equal(holders[limit], names) }
		if len(names) == len(checks) {
			fmt.Fprintf(w, "shared by all %d\n", len(names))
		} else {
			fmt.Fprintf(w, "shared by %d of them\n", len(names))
			labelled(w, "names", wrapped(names)...)
		}
		labelled(w, "limits", slices.DeleteFunc(slices.Clone(limits), func(limit string) bool { return !isTheirs(limit) })...)
		limits = slices.DeleteFunc(limits, isTheirs)
	}
}

func (b bridgeCheck) limits() []string {
	if b.Error != "" {
		return nil
	}
	return b.Guarantee.Limits
}

func (b bridgeCheck) outcome() string {
	switch {
	case b.unreachable:
		return "cannot connect"
	case b.Error != "":
		return "would not start"
	case b.Guarantee.Level != b.asked:
		return fmt.Sprintf("%s, degraded from %s", b.Guarantee.Level, b.asked)
	}
	return b.Guarantee.Level.String()
}

// wrapped lists names on lines that fit a terminal.
func wrapped(names []string) (lines []string) {
	const width = 100
	for _, name := range names {
		last := len(lines) - 1
		switch {
		case last < 0:
			lines = []string{name}
		case len(lines[last])+len(name) < width:
			lines[last] += ", " + name
		default:
			lines[last] += ","
			lines = append(lines, name)
		}
	}
	return lines
}
