package nats

import (
	"cmp"
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// position is a source's stored state: every message up to Sequence that matches
// the filter has been taken.
type position struct {
	incarnation
	reach
	// Before is how far a work queue was read under an earlier filter.
	Before *reach `json:"before,omitempty"`
	// Newest is the last message taken or passed over. Another in its place shows that
	// the stream has gone back.
	Newest stamp `json:"newest,omitzero"`
	// Oldest is the first message that the stream held at the last connect, or the first
	// one taken since. An older snapshot may still have it.
	Oldest stamp `json:"oldest,omitzero"`
	// Life stays the same when Created changes.
	Life string `json:"life,omitempty"`
	// RewoundFrom is where Sequence was before a rewind. It is set until the consumer, whose
	// acks are as far ahead, has been replaced.
	RewoundFrom uint64 `json:"rewound_from,omitempty"`
}

type reach struct {
	Filter   string `json:"filter,omitempty"`
	Sequence uint64 `json:"sequence"`
}

// has says whether a message was taken by the time of this position.
func (p position) has(sequence uint64, subject string) bool {
	return sequence <= p.Sequence ||
		p.Before != nil && sequence <= p.Before.Sequence && covers(cmp.Or(p.Before.Filter, ">"), subject)
}

func (p position) at(sequence uint64) position {
	if p.Sequence = sequence; p.Before != nil && sequence >= p.Before.Sequence {
		p.Before = nil
	}
	return p
}

// resume decides where reading goes on, and what the operator must be told.
// earlier is the link's consumer, if it has one. Its acks may be newer than the
// stored position, and count unless that is exact.
func resume(p place, info *jetstream.StreamInfo, stored position, earlier *jetstream.ConsumerInfo, exact bool) (from position, warning string) {
	name, state := info.Config.Name, info.State
	workQueue := info.Config.Retention == jetstream.WorkQueuePolicy
	removed := max(state.FirstSeq, 1) - 1
	from = position{incarnation: incarnation{name, info.Created}, reach: reach{Filter: p.subject}, Oldest: firstStamp(state)}
	if from.Life = from.life(); from.sameLife(stored.incarnation) {
		from.Life = stored.life()
	}
	switch {
	case stored.Stream != name && earlier != nil && !workQueue:
		from.Sequence = acknowledged(earlier)
	case stored.Stream != name && p.startNew:
		from.Newest = lastStamp(state)
		return from.at(state.LastSeq), ""
	case stored.Stream != name:
		return from.at(removed), ""
	case !from.sameLife(stored.incarnation):
		return from.at(removed), fmt.Sprintf("stream %q was re-created after Ferry had read %d of its messages; any beyond those are gone, and the new stream is read from its start",
			name, stored.Sequence)
	case workQueue && stored.Filter != p.subject:
		// Older messages that the earlier filter left out are still to be taken.
		from.Before = &stored.reach
		return from.at(removed), ""
	default:
		from.Sequence, from.Before, from.Newest = stored.Sequence, stored.Before, stored.Newest
		if !exact && earlier != nil && earlier.Config.FilterSubject == p.subject {
			from.Sequence = max(from.Sequence, acknowledged(earlier))
		}
	}
	if removed <= from.Sequence {
		return from, ""
	}
	return from.at(removed), gapWarning(p, info, from.Sequence, removed, from.Newest.Time)
}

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
