package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/queues"
)

// Digests has a short hash for each thing that a cluster's members must agree on, by its
// place in the file, such as bridges.orders. They are stored, so no login goes into one.
// Nor do notes, or anything that may differ between members.
func (c Config) Digests() map[string]string {
	d := c.kept()
	users := map[string]string{}
	for _, u := range c.Users {
		users[u.Name] = digest(u.Role, asSet(u.Send), asSet(u.Receive))
	}
	all := map[string]string{
		"users":           digest(users),
		"quota":           digest(c.Quota),
		"auto_create":     digest(c.Broker.AutoCreate),
		"defaults.queues": digest(cmp.Or(c.Broker.QueueDefaults, new(queues.Defaults())), d.queuePlacement),
		"defaults.topics": digest(cmp.Or(c.Broker.TopicDefaults, new(queues.Defaults())), d.topicPlacement),
	}
	if c.Cluster != nil {
		all["cluster.lease"] = digest(c.Cluster.Lease)
	}
	for destination, settings := range c.Broker.Destinations {
		if destination.Topic {
			all["topics."+destination.Name] = digest(settings, c.Placement(assignment.Of(destination)))
		} else if !settings.SendOnly {
			all["queues."+destination.Name] = digest(settings, c.Placement(assignment.Of(destination)))
		}
	}
	for _, b := range c.Bridges {
		b.Source, b.Target, b.Notes = public(b.Source), public(b.Target), ""
		all["bridges."+b.Name] = digest(b, c.Placement(assignment.OfBridge(b.Name)))
	}
	for _, imported := range c.Imported {
		imported.Target, imported.Notes = public(imported.Target), ""
		all["saf."+imported.Name] = digest(imported, c.Placement(assignment.Of(queues.Queue(imported.Name))))
	}
	return all
}

// public is where e leads, in one spelling. A user may be a token, so that goes too.
func public(e adapters.Endpoint) adapters.Endpoint {
	return adapters.Endpoint{Scheme: e.Scheme, Hosts: asSet(e.Hosts), Path: e.Path, Params: copyOf(e.Params)}
}

func asSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }

func digest(values ...any) string {
	text, _ := json.Marshal(values) // settings always encode
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}
