package nats

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/qos"
)

// source reads a stream through a consumer of its own.
type source struct {
	*stream
	// named is the place as the endpoint gives it. The stream's has the filter for its consumer.
	named place
	// reader is nil until Recover.
	*reader
}

func (s *source) Caps() adapters.SourceCaps {
	caps := sourceCaps(s.named, s.config)
	caps.Place = s.identity()
	return caps
}

func (s *source) Recover(ctx context.Context, checkpoint adapters.Checkpoint) (adapters.Proof, error) {
	defer s.guard(ctx)()
	stored, err := decodeState[position](checkpoint.State)
	if err != nil {
		return adapters.Proof{}, err
	}
	if _, err := s.ensure(ctx); err != nil {
		return adapters.Proof{}, err
	}
	left, name, err := s.consumerNames(ctx)
	if err != nil {
		return adapters.Proof{}, err
	}
	earlier, err := s.earlierConsumer(ctx, left)
	if err != nil {
		return adapters.Proof{}, err
	}
	exact := checkpoint.Level == qos.ExactlyOnce
	if earlier != nil && !checkpoint.TakeOver {
		owner := earlier.Config.Metadata[journalKey]
		if exact && s.config.Retention == jetstream.LimitsPolicy && owner != "" && owner != checkpoint.Journal {
			return adapters.Proof{Stranger: fmt.Sprintf("consumer %q of stream %q belongs to another store, which has read up to message %d",
				name, s.config.Name, acknowledged(earlier))}, nil
		}
		if earlier, err = s.awaitUnused(ctx, earlier); err != nil {
			return adapters.Proof{}, err
		}
	}
	info, err := s.info(ctx)
	if err != nil {
		return adapters.Proof{}, err
	}
	if stored, err = s.recognise(ctx, stored, info.State, earlier, checkpoint.Journal); err != nil {
		return adapters.Proof{}, err
	}
	// The first release did not transform a filter, and passed by every message that it was meant for.
	if stored.Life == "" && stored.Filter == s.named.subject && stored.Filter != s.place.subject && stored.Newest.Sequence == 0 && !s.place.startNew {
		stored.Sequence = 0
	}
	intact, err := s.rewind(ctx, stored, info.State)
	if err != nil {
		return adapters.Proof{}, err
	}
	wentBack := intact.Sequence < stored.Sequence
	if wentBack {
		s.link.Warn(fmt.Sprintf("stream %q has gone back from message %d to %d; it has lost messages or was restored, and is read on from there",
			s.config.Name, stored.Sequence, intact.Sequence))
	}
	from, warning := resume(s.place, info, intact, earlier, exact || wentBack || stored.RewoundFrom > 0)
	if stored.Stream != s.config.Name && earlier == nil && !s.place.startAt.IsZero() {
		if from.Sequence, from.Newest, err = s.lastBefore(ctx, s.place.startAt, info.State); err != nil {
			return adapters.Proof{}, err
		}
	}
	unwatched := s.link.Durable && s.config.Retention == jetstream.InterestPolicy && earlier == nil && from.sameLife(stored.incarnation)
	if last := info.State.LastSeq; unwatched && warning == "" && last > intact.Sequence {
		warning = fmt.Sprintf("a gap of up to %d messages: consumer %q was deleted, and without it interest stream %q kept nothing for Ferry",
			last-intact.Sequence, consumerName(s.link), s.config.Name)
	}
	// A position that only the earlier consumer knew must outlive it.
	onlyThere := !from.sameLife(stored.incarnation) || from.Sequence > stored.Sequence
	consumer, err := s.replaceConsumer(ctx, s.consumerConfig(name, from, checkpoint.Journal), earlier, left, onlyThere)
	if err != nil {
		return adapters.Proof{}, err
	}
	if warning != "" {
		s.link.Warn(warning)
	}
	history := stored.RewoundFrom
	if !from.sameLife(stored.incarnation) {
		history = info.State.LastSeq
	}
	if s.reader, err = newReader(s.stream, consumer, from, history); err != nil {
		return adapters.Proof{}, err
	}
	return adapters.Proof{State: encodeState(from)}, nil
}

func (s *source) Check(ctx context.Context) (int64, error) {
	defer s.guard(ctx)()
	info, err := s.info(ctx)
	if err != nil {
		return 0, err
	}
	consumer, err := s.consumerInfo(ctx, s.consumer.Name)
	if err != nil {
		return 0, err
	}
	if err := s.checkSettings(consumer); err != nil {
		return 0, err
	}
	backlog, seen, err := s.backlog(consumer)
	if err != nil || backlog > 0 || seen >= info.State.LastSeq {
		return backlog, err
	}
	// A consumer hears of new messages a moment after the stream has them.
	if next, err := s.nextUnread(ctx, seen, consumer.Delivered.Stream); err != nil || next != 0 {
		return 1, err
	}
	s.skipToEnd(seen, info)
	return 0, nil
}

func (s *source) Close() error {
	if s.reader != nil && !s.link.Durable {
		ctx, cancel := context.WithTimeout(s.life, closeWait)
		release := s.guard(ctx)
		// If this fails, the server removes the consumer once it lies unused.
		_ = s.deleteConsumer(ctx, s.consumer.Name)
		release()
		cancel()
	}
	return s.conn.Close()
}

// awaitUnused waits until nobody reads from a consumer. The requests of a dead
// connection expire, while another running Ferry renews its own. It takes several looks,
// as one may fall between two requests.
func (s *source) awaitUnused(ctx context.Context, consumer *jetstream.ConsumerInfo) (*jetstream.ConsumerInfo, error) {
	const looks, pause = 6, 25 * time.Millisecond
	deadline := time.Now().Add(lockWait)
	for quiet := 0; quiet < looks; {
		time.Sleep(pause)
		now, err := s.consumerInfo(ctx, consumer.Name)
		switch {
		case now == nil:
			return nil, err
		case now.NumWaiting == 0 && now.Delivered.Consumer == consumer.Delivered.Consumer:
			quiet++
		case time.Now().After(deadline):
			return nil, fmt.Errorf("another client is reading consumer %q of stream %q: %w", now.Name, s.config.Name, adapters.ErrLocked)
		default:
			quiet = 0
		}
		consumer = now
	}
	return consumer, nil
}
