package nats

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"
)

// rewind gives the position to go on from in a stream that has lost its tail, as
// at a power failure. New messages then take sequences that Ferry has read. Any
// other position comes back as it is.
func (s *stream) rewind(ctx context.Context, stored position, state jetstream.StreamState) (position, error) {
	newest := stored.Newest
	switch {
	case !stored.sameLife(s.incarnation()):
		return stored, nil
	case newest.Sequence == 0:
		return stored.at(min(stored.Sequence, state.LastSeq)), nil
	case stored.Sequence <= state.LastSeq:
		held, err := s.holdsAny(ctx, newest)
		if err != nil || held || state.Msgs == 0 || state.FirstSeq > newest.Sequence {
			return stored, err
		}
	}
	// Bisect for the last message that is no newer than the newest taken.
	high := min(newest.Sequence, state.LastSeq)
	low := min(high, max(state.FirstSeq, 1)-1)
	for low < high {
		middle := high - (high-low)/2
		e, err := s.next(ctx, middle, ">")
		switch {
		case err != nil:
			return stored, err
		case e.sequence == 0 || e.stored.After(newest.Time):
			high = middle - 1
		default:
			low = middle
		}
	}
	if stored.Sequence <= state.LastSeq {
		// If nothing newer stands among what was read, messages were only removed.
		if e, err := s.next(ctx, low+1, ">"); err != nil || e.sequence == 0 || e.sequence > newest.Sequence {
			return stored, err
		}
	}
	stored.Sequence, stored.Before, stored.Newest = low, nil, stamp{}
	return stored, nil
}
