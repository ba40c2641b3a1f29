package localend

import (
	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/imported"
	"github.com/ferry/ferry/internal/store"
)

var _ imported.Source = adapter{}

func (a adapter) Expire(from adapters.Endpoint, key string, m *message.Message) imported.Fate {
	d, _ := destinationOf(from) // the bridge has been checked
	switch a.broker.ExpireCarried(d, key, *m) {
	case broker.Forward:
		return imported.Forward
	case broker.DeadLetter:
		return imported.DeadLetter
	}
	return imported.Discard
}

func (a adapter) Carry(from adapters.Endpoint, bridge string, held store.Usage) {
	if a.broker != nil && from.Scheme == "queue" {
		a.broker.SetCarried(from.Path, bridge, held.Messages, held.Bytes)
	}
}
