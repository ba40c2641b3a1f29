package bridge

import (
	"slices"
	"strings"

	"github.com/ferry/ferry/adapters"
)

// SourceSelector is the selector that the source is asked to apply, or "". With Unmatched
// set, the bridge takes all and selects by itself.
func (c Config) SourceSelector() string {
	if c.Unmatched != "" {
		return ""
	}
	return strings.TrimSpace(c.Selector)
}

// Overlaps says whether two bridges from one queue would compete for its messages. Two
// different selectors are taken to divide them as intended.
func (c Config) Overlaps(other Config) bool {
	a, b := c.SourceSelector(), other.SourceSelector()
	return a == "" || b == "" || a == b
}

// claimQueue refuses a bridge that would split a queue's messages with another. A queue is known
// by its URL, and once it has been reached by its place too, since a broker has many addresses.
func (b *Bridge) claimQueue(caps adapters.SourceCaps) error {
	if !caps.Destructive || b.config.imported != nil || b.taking.Err() != nil {
		return nil
	}
	e := b.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if caps.Place.ID != "" {
		b.queue = caps.Place.ID + " " + caps.Place.Subject
	}
	keys := slices.DeleteFunc([]string{b.config.Source.String(), b.queue}, func(key string) bool { return key == "" })
	for _, key := range keys {
		e.takers[key] = slices.DeleteFunc(e.takers[key], func(other *Bridge) bool { return other == b || other.taking.Err() != nil })
	}
	for _, key := range keys {
		if i := slices.IndexFunc(e.takers[key], func(other *Bridge) bool { return b.config.Overlaps(other.config) }); i >= 0 {
			return adapters.Unfit("bridge %s takes from %s too, and each would get only some of its messages; "+
				"stop one, or send the queue to a topic and have both read that", e.takers[key][i].config.Name, caps.Name)
		}
	}
	for _, key := range keys {
		e.takers[key] = append(e.takers[key], b)
	}
	return nil
}
