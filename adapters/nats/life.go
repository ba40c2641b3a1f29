package nats

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/adapters"
)

// incarnation names one life of one stream, in a stored state.
//
// The same Created shows the same life, but another proves nothing: a restore from a
// snapshot changes it, and before 2.15 so does an edit between two restarts. Then it
// takes something that only this life can hold.
type incarnation struct {
	Stream  string    `json:"stream"`
	Created time.Time `json:"created"`
}

func (s *stream) incarnation() incarnation { return incarnation{s.config.Name, s.created} }

func (i incarnation) sameLife(other incarnation) bool {
	return i.Stream == other.Stream && i.Created.Equal(other.Created)
}

// stamp is where and when the server stored a message.
type stamp struct {
	Sequence uint64    `json:"sequence"`
	Time     time.Time `json:"time"`
}

func firstStamp(state jetstream.StreamState) stamp {
	if state.Msgs == 0 {
		return stamp{}
	}
	return stamp{state.FirstSeq, state.FirstTime}
}

func lastStamp(state jetstream.StreamState) stamp {
	if state.Msgs == 0 {
		return stamp{}
	}
	return stamp{state.LastSeq, state.LastTime}
}

// holdsAny says whether the stream still has one of these very messages.
func (s *stream) holdsAny(ctx context.Context, stamps ...stamp) (bool, error) {
	for _, known := range stamps {
		if known.Sequence == 0 {
			continue
		}
		there, err := s.next(ctx, known.Sequence, ">")
		if err != nil || there.sequence == known.Sequence && there.stored.Equal(known.Time) {
			return err == nil, err
		}
	}
	return false, nil
}

// life is the name that the position's consumers have in their metadata.
func (p position) life() string { return cmp.Or(p.Life, p.Created.UTC().Format(time.RFC3339Nano)) }

// recognise moves a position to the stream's present Created, if the stream is the one that
// it was taken in. Ferry's consumer shows that, or a message that it knows.
func (s *source) recognise(ctx context.Context, stored position, state jetstream.StreamState, earlier *jetstream.ConsumerInfo, journal string) (_ position, err error) {
	if stored.Stream != s.config.Name || stored.sameLife(s.incarnation()) {
		return stored, nil
	}
	// A mirror that is made again gets the same messages, with their sequences and times.
	if s.config.Mirror != nil && state.LastSeq < stored.Newest.Sequence && !state.LastTime.After(stored.Newest.Time) {
		return stored, fmt.Errorf("mirror %q has only reached message %d of the %d that Ferry has read; Ferry waits for it to catch up",
			s.config.Name, state.LastSeq, stored.Newest.Sequence)
	}
	known := false
	if earlier != nil {
		// Neither a position nor a consumer of the first release has a life.
		notes := earlier.Config.Metadata
		known = notes[lifeKey] == stored.life() || notes[lifeKey] == "" && stored.Life == "" && notes[journalKey] == journal
	}
	if !known {
		known, err = s.holdsAny(ctx, stored.Newest, stored.Oldest)
	}
	if known {
		stored.Life, stored.Created = stored.life(), s.created
	}
	return stored, err
}

// recognise moves a ledger to the stream's present Created, if the stream is the one that
// it was kept for. A message that it knows shows that.
func (t *target) recognise(ctx context.Context, old ledger, last uint64, settled adapters.Mark) (ledger, error) {
	if old.Stream != t.config.Name || old.sameLife(t.incarnation()) {
		return old, nil
	}
	there, err := t.next(ctx, max(old.Floor, 1), ">")
	if err != nil {
		return old, err
	}
	mark, ours := t.prefix.mark(there.id)
	known := ours && mark.Number >= settled.Number
	// A stream whose messages are all consumed has only its count to show.
	if known = known || there.sequence == 0 && last == old.Floor && last > 0; !known {
		known, err = t.holdsAny(ctx, old.Known)
	}
	if known {
		old.Created = t.created
	}
	return old, err
}
