package adapters

import (
	"context"
	"time"
)

// Rewinder is an Adapter whose sources can be logs, which can be read again from a time.
type Rewinder interface {
	// Rewind works out how a source would go back from state, which is nil if it has never
	// recovered, to its first message at or after a time. It never goes forward. It leaves the
	// link's subscription alone, since the source may be open and the answer may not be used.
	// An endpoint that is no log is an error, and so is a state that is not this log's.
	Rewind(ctx context.Context, link Link, state []byte, to time.Time) (Rewound, error)
}

// Rewound is a position further back in a log.
type Rewound struct {
	// State is for the next Recover, which must go by it at every level, whatever has been
	// acknowledged to the broker.
	State []byte
	// Messages is how many lie between the two positions.
	Messages int64
	// Fewer, if Messages is only an upper bound, says why.
	Fewer string
}
