package roster

import (
	"fmt"

	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/store/schema"
)

// WhatIs says what kind of thing has a name, and which commands are for it, or gives "". It is
// for an error about something of another kind.
func (r *Roster) WhatIs(name string) string {
	p := r.present.Load()
	_, isQueue := p.broker.Destinations[queues.Queue(name)]
	_, isTopic := p.broker.Destinations[queues.Topic(name)]
	is := func(kind, command, route string) string {
		return fmt.Sprintf("%s is %s: see \"ferry %s\" or /v1/%s", name, kind, command, route)
	}
	switch e := p.entries[name]; {
	case p.entries[schema.Imported+name].imported != nil:
		return is("an imported destination", "saf", "saf")
	case e.imported == nil && e.definedIn != api.Nowhere:
		return is("a bridge", "bridge", "bridges")
	case isQueue:
		return is("a queue", "queue", "queues")
	case isTopic:
		return is("a topic", "subscription", "topics")
	}
	return ""
}
