package nats

import (
	"cmp"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// position is a source's stored state: every message up to Sequence that matches
// the filter has been taken.
type position struct {
	incarnation
	reach
	// Before is how far a work queue was read under an earlier filter.
	Before *reach `json:"before,omitempty"`
	// Newest is the last message taken. Another in its place shows that the stream
	// has gone back.
	Newest stamp `json:"newest,omitzero"`
}

// stamp is where and when the server stored a message.
type stamp struct {
	Sequence uint64    `json:"sequence"`
	Time     time.Time `json:"time"`
}

type reach struct {
	Filter   string `json:"filter,omitempty"`
	Sequence uint64 `json:"sequence"`
}

func (i incarnation) sameLife(other incarnation) bool {
	return i.Stream == other.Stream && i.Created.Equal(other.Created)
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
	from = position{incarnation: incarnation{name, info.Created}, reach: reach{Filter: p.subject}}
	switch {
	case stored.Stream != name && earlier != nil && !workQueue:
		from.Sequence = acknowledged(earlier)
	case stored.Stream != name && p.startNew:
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
	return from.at(removed), gapWarning(p, info.Config, from.Sequence, removed)
}

// gapWarning reports that the messages after one sequence and through another
// were removed unread.
func gapWarning(p place, config jetstream.StreamConfig, after, through uint64) string {
	switch {
	case !p.narrows(config):
		return fmt.Sprintf("a gap of %d messages: stream %q removed %d to %d before Ferry read them",
			through-after, config.Name, after+1, through)
	case config.Retention == jetstream.LimitsPolicy:
		return fmt.Sprintf("a gap of up to %d messages: stream %q removed %d to %d before Ferry read them, and any of them may have matched %q",
			through-after, config.Name, after+1, through, p.subject)
	}
	// Such a stream removes other subjects as their own consumers take them.
	return ""
}
