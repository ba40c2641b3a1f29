// Package local joins bridges to this instance's broker, as queue:NAME and topic:NAME.
package local

import (
	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/engine/localend"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/queues/provider"
)

// Options say which broker the adapter is for.
type Options struct {
	// Broker is nil for an adapter that checks bridges and runs none.
	Broker *broker.Broker
}

// New gives the adapter for the schemes "queue" and "topic".
func New(options Options) adapters.Adapter {
	return localend.New(provider.Of((*queues.Broker)(options.Broker)))
}
