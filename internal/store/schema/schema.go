// Package schema spells every key in the store. docs/architecture.md says what each holds.
// A name here is part of the store's format, so changing one needs a migration.
package schema

import (
	"net/url"
	"strings"
)

// The keys of the instance.
const (
	Instance     = "instance/"
	InstanceName = Instance + "name"
	InstanceID   = Instance + "id"
	DiskProbe    = Instance + "probe"
)

// These prefixes are followed by a journal's name.
const (
	Head     = "head/"
	Row      = "row/"
	Run      = "run/"
	Suspects = "suspects/"
	Ring     = "taken/"
	Roster   = "roster/"
	// JournalLease names a lease, not a key.
	JournalLease = "journal/"
)

// The keys of dead letters.
const (
	DeadLetter  = "dead/"
	DeadRemoved = "dead-removed"
)

// The keys of a broker. A queue's id follows Queue, Count, Message and Unit.
const (
	Broker      = "broker"
	Destination = "destination/"
	Queue       = "queue/"
	Count       = "count/"
	Message     = "m/"
	Unit        = "unit/"
	Body        = "body/"
	Sharers     = "sharers/"
	Timer       = "timer/"
	Once        = "once/"
	Note        = "note/"
)

// Digits is the width of a number in a key, so that keys sort as numbers do.
const Digits = 16

// The keys of a cluster. Backups leave them out.
const (
	Cluster       = "cluster/"
	ClusterName   = Cluster + "name"
	ClusterSecret = Cluster + "secret"
	// Terms is followed by a member's name.
	Terms   = Cluster + "terms/"
	Witness = Cluster + "witness/"
)

// InPart gives the key in a cluster's database for one that a part's broker uses. Each part has
// a key space of its own, apart from what any member must be able to find.
func InPart(part, key string) string {
	for _, shared := range [...]string{DeadLetter, DeadRemoved, Once, Note} {
		if strings.HasPrefix(key, shared) {
			return key
		}
	}
	return "part/" + url.PathEscape(part) + "/" + key
}

// Split cuts a key after its prefix. A key without a prefix is all prefix.
func Split(key string) (prefix, rest string) {
	if at := strings.IndexByte(key, '/'); at >= 0 {
		return key[:at+1], key[at+1:]
	}
	return key, ""
}

// Imported begins the name of an imported destination's journal.
const Imported = "saf."

// Route stands between the names of a bridge and of its route, in the name of that route's journal.
const Route = "~"

// BridgeOf gives the bridge that a journal's route belongs to, or else the journal's own name.
func BridgeOf(journal string) string {
	bridge, _, _ := strings.Cut(journal, Route)
	if Reserved(journal) != "" {
		return journal
	}
	return bridge
}

// Reserved says why a user's bridge cannot have a journal of this name, or gives "".
func Reserved(journal string) (why string) {
	if strings.HasPrefix(journal, Imported) {
		return `names that begin "` + Imported + `" are for imported destinations`
	}
	return ""
}
