package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/base/spelling"
	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/qos"
)

const maxMembers = 64

// Placement says where a bridge runs, or a destination and each of its parts. An imported
// destination is named by its queue. Members is sorted.
func (c Config) Placement(of assignment.Name) assignment.Placement { return c.kept().placement(of) }

// Placement also knows the bridges that s has read.
func (s *Scope) Placement(of assignment.Name) assignment.Placement { return s.document.placement(of) }

// WithOrderLimits adds to a guarantee what it does not cover where an end of its bridge is
// cut into parts. The adapters cannot say that, since they know nothing of placement.
func (c Config) WithOrderLimits(a qos.Agreement, b engine.Config) qos.Agreement {
	for _, e := range []adapters.Endpoint{b.Source, b.Target} {
		d, isLocal := Local(e)
		if !isLocal || a.Take.End == "" || c.Placement(assignment.Of(d)).Parts() == 1 {
			continue
		}
		d.Name, _ = assignment.Whole(d.Name)
		a.Limits = append(slices.Clip(a.Limits), d.String()+" is distributed, so only the messages of one unit of order keep their order")
	}
	return a
}

func (d *document) placement(of assignment.Name) assignment.Placement {
	part, isPart := of.Part()
	if !isPart {
		return d.placements[of]
	}
	part.Name, _ = assignment.Whole(part.Name)
	switch p, declared := d.placements[assignment.Of(part)]; {
	case declared:
		return p
	case part.Topic:
		return d.topicPlacement
	}
	return d.queuePlacement
}

// placementKeys are those that a bridge and every kind of destination take in a cluster.
func placementKeys(distribution reader[bool]) []key[assignment.Placement] {
	type placement = assignment.Placement
	return []key[placement]{
		{"placement", clusterOnly(section(
			field("members", reader[[]string]{memberNames.form, readMembers}, func(p *placement) *[]string { return &p.Members }),
			field("preferred", parsed("a member's name", parseMember), func(p *placement) *string { return &p.Preferred }),
			field("migration", reader[assignment.Migration]{migration.form, readMigration}, func(p *placement) *assignment.Migration { return &p.Migration }),
		))},
		field("distribution", clusterOnly(distribution), func(p *placement) *bool { return &p.Distributed }),
	}
}

func clusterOnly[V any](value reader[V]) reader[V] {
	return reader[V]{value.form, func(l *loader, n *node, into *V) {
		if l.inCluster(n) {
			value.read(l, n, into)
		}
	}}
}

var (
	migration    = choice([]string{"on-failure", "always", "off"}, assignment.OnFailure, assignment.Always, assignment.Off)
	distribution = choice([]string{"singleton", "distributed"}, false, true)
	// undistributed is a bridge's distribution.
	undistributed = reader[bool]{distribution.form, func(l *loader, n *node, _ *bool) {
		var distributed bool
		if distribution.read(l, n, &distributed); distributed {
			l.report(n, "a bridge keeps one order and one proof, so it runs on one member; distribute its queue, or use an imported destination")
		}
	}}
	memberNames = listOf(parsed("a member's name", func(s string) (string, error) {
		if s == "" {
			return "", errors.New("names no member; write a list like [a, b]")
		}
		return parseMember(s)
	}))
)

func parseMember(s string) (string, error) {
	if CheckName(s) != nil {
		return "", errors.New(`cannot be a member's name, which has up to 64 ASCII letters, digits, ".", "-" and "_"; write the name from that member's config`)
	}
	return s, nil
}

// readMigration takes false too, which is what tools that rewrite YAML make of off.
func readMigration(l *loader, n *node, into *assignment.Migration) {
	if strings.EqualFold(n.text, "false") {
		*into = assignment.Off
		return
	}
	migration.read(l, n, into)
}

func readMembers(l *loader, n *node, into *[]string) {
	items := n.items()
	if len(items) > maxMembers {
		l.report(n, "has more than %d members; list fewer, or remove the key to allow all", maxMembers)
		return
	}
	memberNames.read(l, n, into)
	for i, name := range *into {
		if slices.Contains((*into)[:i], name) {
			l.report(items[i], "%s is listed twice; keep one", items[i].shown())
		}
	}
	slices.Sort(*into)
}

// checkPlacement checks that n's keys agree with one another, once its defaults are merged in.
func (l *loader) checkPlacement(n *node, p assignment.Placement) {
	switch {
	case p.Preferred == "" || n.find("placement").anyFailed():
	case p.Distributed:
		l.refuse(n, "placement.preferred", nil,
			`a distributed destination has parts on several members, so it prefers none; remove the key, or undo a default with preferred: "" or distribution: singleton`)
	case len(p.Members) > 0 && !slices.Contains(p.Members, p.Preferred):
		l.refuse(n, "placement.preferred", nil, "is not among placement.members; add it there, or "+spelling.Suggest(p.Preferred, p.Members))
	}
}

func (l *loader) place(n *node, of assignment.Name, p assignment.Placement) {
	l.checkPlacement(n, p)
	l.document.placements[of] = p
}

// checkName says why d cannot be a destination of this cluster, which may be nil.
func (c *Cluster) checkName(d queues.Destination) error {
	switch _, index := assignment.Whole(d.Name); {
	case c == nil:
	case index > 0:
		return errors.New(`in a cluster, a name that ends in "~" and a number is a part of a distributed destination; choose another`)
	case len(d.Name) > assignment.MaxName:
		return fmt.Errorf("in a cluster, a destination's name is up to %d bytes; choose a shorter one", assignment.MaxName)
	}
	return nil
}
