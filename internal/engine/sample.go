package engine

import (
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/store/deadletter"
	"github.com/ferry/ferry/internal/wire/selector"
)

// Trial is what a bridge would do with one message.
type Trial struct {
	// Message is what the target would be sent, or nil.
	Message *message.Message
	// Target has the message's subject in place of its placeholders.
	Target string
	// Reason is set if it would be a dead letter. Detail says why it would not be sent.
	Reason deadletter.Reason
	Detail string
}

// Try runs m through the selector and the steps of a Config that has no mistakes. It knows nothing of the brokers.
func Try(c Config, m message.Message, now time.Time) Trial {
	if wanted, _ := selector.Parse(c.Selector); !wanted.Matches(&m) {
		if c.Unmatched == DeadLetter {
			return Trial{Reason: deadletter.Unmatched, Detail: unmatchedDetail}
		}
		return Trial{Detail: unmatchedDetail}
	}
	r, _ := c.reshaperOf(c.shape())
	if err := r.apply(&m, now); err != nil {
		return Trial{Reason: deadletter.Transform, Detail: err.Error()}
	}
	c.mapReplyTo(&m)
	target := c.adapterTarget()
	if param := c.subjectTemplate(); param != "" {
		target.Params[param] = m.Subject
	}
	m.Hops = ""
	return Trial{Message: &m, Target: target.String()}
}
