// Package assignment names what the members of a cluster share out. An assignment is held by one
// member at a time: a bridge, a part of a queue or topic, the coordinator's work, or
// a member's own temporary queues.
package assignment

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/store/schema"
)

// Name is an assignment's name, as the database has it.
type Name string

// Coordinator gives out the names of stored bridges, and removes dead letters.
const Coordinator Name = "office"

const bridgePrefix, memberPrefix = "bridge:", "member:"

// OfBridge gives a bridge's assignment. An imported destination's bridge goes with its queue, and a route with its bridge.
func OfBridge(name string) Name {
	if queue, isImported := strings.CutPrefix(name, schema.Imported); isImported {
		return Of(queues.Queue(queue))
	}
	return Name(bridgePrefix + schema.BridgeOf(name))
}

// Of gives the assignment of a part.
func Of(part queues.Destination) Name { return Name(part.String()) }

// OfMember gives the assignment that has a member's temporary queues.
func OfMember(member string) Name { return Name(memberPrefix + member) }

// Bridge undoes OfBridge, but not for an imported destination.
func (n Name) Bridge() (name string, is bool) { return strings.CutPrefix(string(n), bridgePrefix) }

// Member undoes OfMember.
func (n Name) Member() (name string, is bool) { return strings.CutPrefix(string(n), memberPrefix) }

// Part undoes Of.
func (n Name) Part() (part queues.Destination, is bool) {
	kind, name, _ := strings.Cut(string(n), ":")
	return queues.Destination{Topic: kind == "topic", Name: name}, kind == "queue" || kind == "topic"
}

// MaxName bounds a destination's name, which those of its parts and transit queues add to.
const MaxName = 230

// Cut gives the parts of a destination: itself, or NAME~1, NAME~2 and so on.
func Cut(whole queues.Destination, count int) []queues.Destination {
	parts := slices.Repeat([]queues.Destination{whole}, count)
	for i := 0; count > 1 && i < count; i++ {
		parts[i].Name = PartName(whole.Name, i+1)
	}
	return parts
}

// PartName names a destination's part. Index 0 is the whole.
func PartName(whole string, index int) string {
	if index == 0 {
		return whole
	}
	return whole + "~" + strconv.Itoa(index)
}

// Whole undoes PartName.
func Whole(part string) (whole string, index int) {
	if at := strings.LastIndexByte(part, '~'); at > 0 {
		if index, err := strconv.Atoi(part[at+1:]); err == nil && index > 0 && PartName(part[:at], index) == part {
			return part[:at], index
		}
	}
	return part, 0
}

// Key gives the key in the database for one that this assignment's broker uses.
func (n Name) Key(key string) string { return schema.InPart(string(n), key) }
