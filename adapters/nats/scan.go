package nats

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

const (
	// headerBatch is how many messages' headers one request brings.
	headerBatch = 1024
	// parallelRequests is how many whole messages are asked for at once.
	parallelRequests = 32
)

// tailStart is the sequence after which a look for another Ferry's messages begins.
func (s *stream) tailStart(last uint64) uint64 {
	length := uint64(4 * parallelRequests)
	if s.config.Retention == jetstream.LimitsPolicy {
		length = 2 * headerBatch
	}
	return max(last, length) - length
}

// scan visits, in order, the messages that the stream holds after one sequence
// and through another.
func (s *stream) scan(ctx context.Context, after, through uint64, visit func(entry)) (err error) {
	// A work queue allows no second consumer, and an interest stream would keep
	// messages for it.
	if s.config.Retention == jetstream.LimitsPolicy && through > after+parallelRequests {
		if after, err = s.scanHeaders(ctx, after, through, visit); err != nil {
			return err
		}
	}
	// The leader has the last word, as that consumer may be on a replica that lags.
	for after < through {
		entries := make([]entry, min(through-after, parallelRequests))
		var requests errgroup.Group
		for i := range entries {
			requests.Go(func() (err error) {
				entries[i], err = s.next(ctx, after+1+uint64(i), ">")
				return err
			})
		}
		if err := requests.Wait(); err != nil {
			return err
		}
		asked := after + uint64(len(entries))
		ended := slices.ContainsFunc(entries, func(e entry) bool { return e.sequence == 0 })
		slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.sequence, b.sequence) })
		for _, e := range entries {
			if e.sequence > after && e.sequence <= through {
				visit(e)
			}
			after = max(after, e.sequence)
		}
		if after = max(after, asked); ended {
			break
		}
	}
	return nil
}

// scanHeaders is the quick part of scan. It gives the sequence that it reached.
func (s *stream) scanHeaders(ctx context.Context, after, through uint64, visit func(entry)) (uint64, error) {
	consumer, err := s.createConsumer(ctx, jetstream.ConsumerConfig{
		Description: "recovery of " + s.link.Name, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: after + 1,
		HeadersOnly: true, AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1,
		InactiveThreshold: min(answerWait, cmp.Or(s.config.ConsumerLimits.InactiveThreshold, answerWait)),
	})
	if errorCode(err) != 0 {
		return after, nil // the stream has no room for a consumer
	}
	if err != nil {
		return 0, err
	}
	arrivals := make(chan *nats.Msg, headerBatch+1)
	subscription, err := s.nc.ChanSubscribe(s.nc.NewInbox(), arrivals)
	if err != nil {
		return 0, s.fault(err)
	}
	defer func() { _ = subscription.Unsubscribe() }()
	batch := uint64(bound(consumer.Config.MaxRequestBatch, headerBatch))
	for count, started := uint64(0), time.Now(); after < through; {
		if count%batch == 0 {
			request := fmt.Appendf(nil, `{"batch":%d,"no_wait":true}`, batch)
			if err := s.nc.PublishRequest(s.pullSubject(consumer.Name), subscription.Subject, request); err != nil {
				return 0, s.fault(err)
			}
		}
		var in *nats.Msg
		select {
		case in = <-arrivals:
		case <-time.After(answerWait):
			return after, nil // the server removes the consumer
		case <-s.life.Done():
			return 0, context.Cause(s.life)
		}
		meta, _ := in.Metadata()
		if meta == nil && count == 0 && in.Header.Get(statusHeader) == noResponders && s.awaitRoute(started) {
			continue
		}
		if count++; meta == nil || meta.Sequence.Consumer != count {
			break // a status, or a delivery was lost
		}
		if after = meta.Sequence.Stream; after <= through {
			visit(entry{sequence: after, stored: meta.Timestamp, id: in.Header.Get(jetstream.MsgIDHeader)})
		}
	}
	return after, s.deleteConsumer(ctx, consumer.Name)
}
