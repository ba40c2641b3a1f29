package localend

import (
	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/store"
)

var _ engine.LocalSource = adapter{}

func (a adapter) Expire(from adapters.Endpoint, key string, m *message.Message) engine.Fate {
	d, _ := destinationOf(from) // the bridge has been checked
	switch a.broker.ExpireCarried(d, key, *m) {
	case queues.Forward:
		return engine.Forward
	case queues.DeadLetter:
		return engine.ToDeadLetters
	}
	return engine.Discard
}

func (a adapter) Carry(from adapters.Endpoint, bridge string, held store.Usage) {
	if a.broker != nil && from.Scheme == "queue" {
		a.broker.SetCarried(from.Path, bridge, held.Messages, held.Bytes)
	}
}
