package nats

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/adapters"
)

// lastBefore gives the sequence after which the messages from a time on begin, with its
// stamp if the stream holds that message.
func (s *stream) lastBefore(ctx context.Context, t time.Time, state jetstream.StreamState) (sequence uint64, last stamp, _ error) {
	low, high := min(max(state.FirstSeq, 1)-1, state.LastSeq), state.LastSeq
	for low < high {
		middle := high - (high-low)/2
		e, err := s.next(ctx, middle, ">")
		switch {
		case err != nil:
			return 0, last, err
		case e.sequence == 0 || e.sequence > high || !e.stored.Before(t):
			high = middle - 1
		default:
			low, last = e.sequence, stamp{e.sequence, e.stored}
		}
	}
	return low, last, nil
}

// checkLog refuses a stream that keeps nothing once it is read.
func checkLog(config jetstream.StreamConfig) error {
	switch config.Retention {
	case jetstream.WorkQueuePolicy:
		return fmt.Errorf("stream %q is a work queue and no log: it removes each message that is taken", config.Name)
	case jetstream.InterestPolicy:
		return fmt.Errorf("stream %q is an interest stream and no log: it removes each message that all its consumers have taken", config.Name)
	default:
		return nil
	}
}

// Rewind implements adapters.Rewinder.
func (a adapter) Rewind(ctx context.Context, link adapters.Link, state []byte, to time.Time) (back adapters.Rewound, _ error) {
	p, err := parsePlace(link.Endpoint)
	if err != nil {
		return back, err
	}
	if p.core {
		return back, errors.New("a plain NATS subject is no log: it stores nothing")
	}
	stored, err := decodeState[position](state)
	if err != nil {
		return back, err
	}
	p.create = false
	c, err := a.connect(ctx, link, p)
	if err != nil {
		return back, err
	}
	defer c.Close()
	defer c.guard(ctx)()
	s, err := openStream(ctx, c)
	if err != nil {
		return back, err
	}
	if err := checkLog(s.config); err != nil {
		return back, fmt.Errorf("%w; only a stream with limits retention can be read again", err)
	}
	if err := s.useStoredFilter(ctx); err != nil {
		return back, err
	}
	return (&source{stream: s, named: p}).goBack(ctx, stored, to)
}

func (s *source) goBack(ctx context.Context, stored position, to time.Time) (back adapters.Rewound, _ error) {
	if stored.Stream != s.config.Name {
		return back, fmt.Errorf("the bridge has yet to read stream %q; to choose where it begins, add start=TIME to its source", s.config.Name)
	}
	info, err := s.info(ctx)
	if err != nil {
		return back, err
	}
	if stored, err = s.recognise(ctx, stored, info.State, nil, ""); err != nil {
		return back, err
	}
	intact, err := s.rewind(ctx, stored, info.State)
	if err != nil {
		return back, err
	}
	// A recovery has to see that for itself, and warn of it.
	if !stored.sameLife(s.incarnation()) || intact.Sequence < stored.Sequence {
		return back, fmt.Errorf("stream %q was re-created or has lost messages since the bridge last read it; let the bridge connect first", s.config.Name)
	}
	sequence, last, err := s.lastBefore(ctx, to, info.State)
	if err != nil {
		return back, err
	}
	stored.Life, stored.RewoundFrom = stored.life(), max(stored.RewoundFrom, stored.Sequence)
	if sequence < stored.Sequence {
		if back.Messages, back.Fewer, err = s.countBetween(ctx, sequence, stored.Sequence, info.State); err != nil {
			return back, err
		}
		stored.Sequence, stored.Newest = sequence, last
	}
	back.State = encodeState(stored)
	return back, nil
}

// countBetween counts the filter's messages after one sequence and through another. If it can
// give only an upper bound, fewer says why.
func (s *stream) countBetween(ctx context.Context, after, through uint64, state jetstream.StreamState) (n int64, fewer string, _ error) {
	span := int64(through - after)
	if !s.place.narrows(s.config) && state.NumDeleted == 0 {
		return span, "", nil
	}
	// Only a consumer can count by a filter, and only up to the stream's end. In this
	// order, what arrives between the two counts can only raise the result.
	unread, err := s.countAfter(ctx, through)
	var all int64
	if err == nil {
		all, err = s.countAfter(ctx, after)
	}
	if errorCode(err) == noRoom {
		return span, "the stream has no room for a consumer to count with, so it includes other subjects and deleted messages", nil
	}
	if err != nil {
		return 0, "", err
	}
	now, err := s.info(ctx)
	if err != nil {
		return 0, "", err
	}
	if now.State.LastSeq != state.LastSeq {
		fewer = "it may include messages that reached the stream while Ferry was counting"
	}
	return min(max(all-unread, 0), span), fewer, nil
}

func (s *stream) countAfter(ctx context.Context, sequence uint64) (int64, error) {
	consumer, err := s.createConsumer(ctx, jetstream.ConsumerConfig{
		Name: consumerName(s.link) + suffixStart + "count" + rand.Text()[:12], Description: "count for " + s.link.Name,
		FilterSubject: s.place.subject, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: sequence + 1,
		AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true,
		InactiveThreshold: min(answerWait, cmp.Or(s.config.ConsumerLimits.InactiveThreshold, answerWait)),
	})
	if err != nil {
		return 0, err
	}
	return int64(consumer.NumPending), s.deleteConsumer(ctx, consumer.Name)
}
