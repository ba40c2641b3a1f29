package engine

import (
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/store/deadletter"
	"github.com/ferry/ferry/internal/wire/selector"
)

// Trial is what a bridge would do with one message.
type Trial struct {
	Bridge string
	// Message is what the target would be sent, or nil.
	Message *message.Message
	// Target has the message's subject in place of its placeholders.
	Target string
	// Reason is set if it would be a dead letter. Detail says why it would not be sent.
	Reason deadletter.Reason
	Detail string
}

// Try runs m through the selector, the steps and the routes of a Config that has no mistakes. It knows nothing
// of the brokers. A message that a bridge hands to its routes has a Trial for each of them.
func Try(c Config, m message.Message, now time.Time) []Trial {
	if c.HasSources() {
		return Try(c.example(0), m, now)
	}
	passOver := func(detail string, isDead bool) []Trial {
		if isDead {
			return []Trial{{Bridge: c.Name, Reason: deadletter.Unmatched, Detail: detail}}
		}
		return []Trial{{Bridge: c.Name, Detail: detail}}
	}
	if wanted, _ := selector.Parse(c.Selector); !wanted.Matches(&m) {
		return passOver(unmatchedDetail, c.Unmatched == DeadLetter)
	}
	r, _ := c.reshaperOf(c.shape())
	if err := r.apply(&m, now); err != nil {
		return []Trial{{Bridge: c.Name, Reason: deadletter.Transform, Detail: err.Error()}}
	}
	if c.mapReplyTo(&m); !c.hasRoutes() {
		target := c.adapterTarget()
		if param := c.subjectTemplate(); param != "" {
			target.Params[param] = m.Subject
		}
		return []Trial{{Bridge: c.Name, Message: &m, Target: target.String()}}
	}
	if branches, _ := c.branches(); !anyWants(branches, &m) {
		return passOver(unroutedDetail, c.Unmatched != Drop)
	}
	var trials []Trial
	for _, route := range c.Routes {
		route.Config.Selector = route.Selector
		trials = append(trials, Try(route.Config, m, now)...)
	}
	return trials
}
